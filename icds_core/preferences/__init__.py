"""Word spaces, selectional preferences and incremental composition (Gamallo et al. 2021)."""

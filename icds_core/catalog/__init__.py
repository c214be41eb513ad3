"""Named datasets, models and word lists, and how each is fetched."""

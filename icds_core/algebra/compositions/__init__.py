"""The composition functions, one module for each family."""

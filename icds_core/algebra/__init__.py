"""Composition, similarity and the properties that they should have."""

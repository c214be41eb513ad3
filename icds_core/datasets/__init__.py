"""Rated pairs of texts: readers and builders."""

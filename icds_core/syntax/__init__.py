"""Tokens and trees."""

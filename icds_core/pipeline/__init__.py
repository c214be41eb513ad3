"""Texts in, vectors out: tokenise, parse, embed, transform, compose."""

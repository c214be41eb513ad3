"""Word vectors: static tables, transformers and users' own embedders."""

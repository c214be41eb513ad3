"""From a corpus's files to its dependency counts."""

"""What a dataset's scores say: the best system, its equals, and the choices that mattered."""

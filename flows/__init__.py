"""Prefect flows, the built-in suites and the `icds` command."""

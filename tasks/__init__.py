"""Prefect tasks and the Ray actor pools that they drive."""

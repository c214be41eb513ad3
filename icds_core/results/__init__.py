"""The Parquet tables and their summaries."""

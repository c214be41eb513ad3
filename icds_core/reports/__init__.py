"""The answer, tables for papers, figures and the HTML page. It reads results, and runs no system."""

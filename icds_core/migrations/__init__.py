"""Opening what earlier releases stored. Nothing below this package knows an old format."""

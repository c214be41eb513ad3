"""One system by itself: encoding texts with it, saving it and exporting it."""

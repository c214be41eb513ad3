"""What a user may write in a suite, and its checks."""

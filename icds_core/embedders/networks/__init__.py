"""Running a transformer. This needs no more than NumPy, PyTorch and transformers."""

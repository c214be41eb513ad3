"""Files of word vectors, and the memory-mapped table that they become."""

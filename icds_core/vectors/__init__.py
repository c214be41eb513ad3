"""Files of word vectors, and the tables that they are converted to."""

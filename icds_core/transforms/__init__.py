"""What happens to word vectors between embedding and composition."""

"""Local and remote files and folders, and writing them whole or not at all."""

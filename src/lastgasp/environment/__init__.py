"""What is installed, read from the files alone: nothing of the user's is imported."""

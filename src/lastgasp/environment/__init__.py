"""An interpreter, its packages and its machine. Nothing of the user's is imported."""

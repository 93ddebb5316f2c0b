"""Goes on the program's PYTHONPATH when it cannot be traced."""

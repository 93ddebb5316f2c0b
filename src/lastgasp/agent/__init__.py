"""Code that runs inside the program: standard library only, and valid on every target Python."""

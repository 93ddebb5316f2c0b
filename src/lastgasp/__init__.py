"""From "Segmentation fault" in a Python program to the cause and the package."""

__version__ = "0.1.0"

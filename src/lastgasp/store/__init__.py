"""Saved crashes: one file each, in a folder that is private to the user."""

from lastgasp.store.files import find, folder, load, save, try_save

__all__ = ["find", "folder", "load", "save", "try_save"]

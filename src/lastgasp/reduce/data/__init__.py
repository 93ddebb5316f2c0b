"""Reduces the data that a program crashes on: a folder, a table, JSON Lines, text or bytes."""

from lastgasp.reduce.data.reduction import reduce_input

__all__ = ["reduce_input"]

"""Shrinks a script, or its input, for as long as it has the same crash."""

"""Throw-away copies of the user's environment, with some packages at other versions."""

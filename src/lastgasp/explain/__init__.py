"""Explains crashes after the fact: works out what each input is, and reads it as that."""

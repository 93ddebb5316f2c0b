"""Crashes from text: one module for each dialect."""

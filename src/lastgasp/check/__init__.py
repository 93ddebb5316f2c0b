"""Gathers facts about an environment's files and has the rules of diagnosis judge them."""

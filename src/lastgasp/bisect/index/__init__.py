"""The user's package indexes, and the releases on them."""

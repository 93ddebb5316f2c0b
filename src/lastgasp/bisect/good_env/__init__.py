"""The search between an environment that worked and the one that crashes."""

"""The search for the commit that brings a crash."""

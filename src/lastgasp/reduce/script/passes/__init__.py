"""Each pass takes a `Search`, and makes those of its edits that keep the crash."""

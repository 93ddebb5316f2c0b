"""The record of a crash: plain data, the same in Python and in JSON.

Unknown is None, never a guess. Released fields keep their names and meaning, and a new field
has a default, so that every saved crash still opens.
"""

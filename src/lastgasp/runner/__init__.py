"""The clients' side of the supervisor: start a program, and get its crashes as records."""

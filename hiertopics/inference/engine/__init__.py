"""The exact tree DP, on plain arrays of log weights."""

"""Variational Bayes on top of the tree DP."""

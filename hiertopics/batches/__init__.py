"""Stochastic variational inference over subtrees."""

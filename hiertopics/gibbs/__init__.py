"""Collapsed Gibbs sampling for LDA, in lanes."""

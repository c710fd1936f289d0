"""Texts as trees of paragraphs, sentences and words."""

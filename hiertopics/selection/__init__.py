"""Searching the structures."""

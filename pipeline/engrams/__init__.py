"""Engrams: the pieces of knowledge that people share."""

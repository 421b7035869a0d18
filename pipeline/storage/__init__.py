"""Rows and files in, dataclasses out."""

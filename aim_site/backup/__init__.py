"""Backups: every model's rows in a zip, which either database engine can write and read."""

"""Eurekas: trial and error that ended in a fix."""

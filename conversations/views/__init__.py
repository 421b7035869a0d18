"""Thin views: find the objects, call an action, render."""

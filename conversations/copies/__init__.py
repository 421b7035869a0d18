"""Copies that a client resumes: where they go, whether they are sound, and what they continue."""

"""People: the owner, signing in, and API tokens."""

"""People: the owner, and signing in."""

"""People: the owner, invites, signing in, and API tokens."""

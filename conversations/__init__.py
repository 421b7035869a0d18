"""What happened: conversations, their spans and the graveyard."""

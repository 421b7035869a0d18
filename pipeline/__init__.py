"""What was learned from conversations: the waterfall, memory and engrams."""

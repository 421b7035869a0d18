"""Plain Python: what a stretch of conversation says that is worth noting."""

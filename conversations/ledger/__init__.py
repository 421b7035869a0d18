"""What each request of a chat wasted, and what cuts saved on it. Plain Python."""

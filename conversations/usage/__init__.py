"""What requests to a model really held and cost. Plain Python."""

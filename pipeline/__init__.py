"""What was learned. It may import `conversations`, which never imports it."""

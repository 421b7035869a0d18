"""What pages show, worked out from rows and sources. Nothing here changes data."""

"""The Waterfall and Memory pages."""

"""What a person can do, one function each, shared by views, commands and tasks."""

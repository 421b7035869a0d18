"""Load the demo: the chats in `conversations/demo`, and a week of work with recorded usage."""

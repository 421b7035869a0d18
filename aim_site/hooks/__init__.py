"""What the clients' hooks call. `answer.py` and `mailbox.py` stay clear of Django, to be quick."""

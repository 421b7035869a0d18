"""The pulse: the short hand-off that a fresh chat starts from. Plain Python."""

# In characters, with a person's edits.
LIMIT = 8000
# What A.I.M. leaves free of that, so that a person can add to a full pulse.
ROOM_FOR_EDITS = 500

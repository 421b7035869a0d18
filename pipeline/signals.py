from django.dispatch import Signal

# Sent with `waterfall`, once its memory file has been written, moved or removed.
memory_written = Signal()

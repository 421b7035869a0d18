from django.dispatch import Signal

# Sent with `span`, after the commit in which a person accepted a Eureka.
eureka_accepted = Signal()
# Sent with `pulse` and its `path`, once it and its files are written.
pulse_written = Signal()

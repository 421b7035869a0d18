"""The events by which actions tell the rest of A.I.M. what they changed.

Each action sends its own signal. `conversations` imports none of the apps that listen.
"""

from django.dispatch import Signal

# These are sent inside the action's transaction, so what a receiver stores is committed or rolled
# back with it. Receivers hold the write lock, and must be quick.

# An import stored or changed the messages of `conversation`, and updated its spans.
# `is_new` is true if the import created it.
conversation_imported = Signal()
# An upgrade read `conversation` from its source again.
conversation_reread = Signal()
# Messages of `conversation` were given better dates.
conversation_redated = Signal()
# Detection ran again over `conversation`, apart from an import.
spans_detected = Signal()
# Spans of `conversation` went into the graveyard, or came back from it.
spans_quarantined = Signal()
spans_restored = Signal()
# A person decided on `span`, which belongs to `conversation`.
eureka_accepted = Signal()
span_dismissed = Signal()
span_reopened = Signal()
span_adjusted = Signal()
# `conversation` is now in another project. `left` is the project that it was in.
conversation_moved = Signal()
# The rows of `conversation` are about to be deleted.
conversation_deleting = Signal()
# The projects `others` are about to be merged into `target` and deleted. `is_new` is true if the
# target was created for this merge. The projects in `widened` gain members, so a receiver that
# holds something shared with one of them raises `refuse_widening(project)`. `may_admit` is
# true if whoever merges may bring new members into the target.
projects_merging = Signal()

# These are sent after the change is saved.

# `pulse` was saved, and written to the file at `path`.
pulse_written = Signal()
# `aim init` linked or unlinked `workspace`. `left` is the folder that it was in.
workspace_moved = Signal()
# A.I.M. checked which files of `workspace` its repository can keep out of git and Docker builds.
workspace_settled = Signal()
# `conversation` names new secrets. Receivers use `secrets`, a SecretFilter, to remove them from
# text that was derived from it earlier. It may be sent twice for the same secrets.
secrets_found = Signal()
# The demo was imported into `project` for `owner`.
demo_loaded = Signal()

"""Have the next start weigh again what was harvested, so that junk becomes candidates."""

from typing import Any

from django.db import migrations
from django.db.models import Q


def mark_harvested(apps: Any, schema_editor: Any) -> None:
    harvested = apps.get_model("pipeline", "Harvest").objects.values("conversation")
    cited = apps.get_model("pipeline", "Citation").objects.values("conversation")
    conversations = apps.get_model("conversations", "Conversation").objects
    conversations.filter(Q(pk__in=harvested) | Q(pk__in=cited)).update(needs_rereading=True)


class Migration(migrations.Migration):
    dependencies = [("conversations", "0017_rewinds"), ("pipeline", "0007_trace_stored_items")]

    operations = [migrations.RunPython(mark_harvested, migrations.RunPython.noop)]

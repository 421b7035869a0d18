from itertools import groupby
from operator import attrgetter
from typing import Any

from django.db import migrations, models


def mark_hidden(apps: Any, schema_editor: Any) -> None:
    Cut, Span = (apps.get_model("conversations", name) for name in ("Cut", "Span"))
    cuts = Cut.objects.filter(restored_at=None, masks=False).order_by("conversation_id")
    for conversation, its_cuts in groupby(cuts, attrgetter("conversation_id")):
        hidden = {tuple(block[:2]) for cut in its_cuts for block in cut.blocks}
        spans = Span.objects.filter(conversation=conversation, state__in=["suggested", "restored"])
        inside = [
            span.pk
            for span in spans.filter(accepted_at=None)
            if span.blocks and all(tuple(block[:2]) in hidden for block in span.blocks)
        ]
        spans.filter(pk__in=inside).update(hidden=True)


class Migration(migrations.Migration):
    dependencies = [("conversations", "0027_clear_spans")]

    operations = [
        migrations.AddField(
            model_name="span", name="hidden", field=models.BooleanField(default=False)
        ),
        migrations.RunPython(mark_hidden, migrations.RunPython.noop),
    ]

"""Index engrams again whose text has a redaction, which used to count as words of their error."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Q

from pipeline.engrams.content import Content
from pipeline.engrams.index_terms import clues_of, weights_of


def index_again(apps: Apps, schema_editor: object) -> None:
    term = apps.get_model("engrams", "Term")
    redacted = Q(text__contains="[secret]") | Q(text__contains="[e-mail]")
    for engram in apps.get_model("engrams", "Engram").objects.filter(redacted):
        content = Content.from_json(engram.body)
        weights = weights_of(content)
        engram.length, engram.clues = sum(weights.values()), "\n".join(clues_of(content))
        engram.save(update_fields=["length", "clues"])
        term.objects.filter(engram=engram).delete()
        term.objects.bulk_create(term(engram=engram, text=t, weight=w) for t, w in weights.items())


class Migration(migrations.Migration):
    dependencies = [("engrams", "0008_forging_without_engram")]

    operations = [migrations.RunPython(index_again, migrations.RunPython.noop)]

from typing import Any

from django.db import migrations, models


def mark_clear(apps: Any, schema_editor: Any) -> None:
    """Give the judge's spans the word of the latest answer that has them."""
    spans = apps.get_model("conversations", "Span").objects.filter(found_by="judge")
    answered = apps.get_model("conversations", "JudgeRequest").objects.filter(state="answered")
    for request in answered.order_by("id").iterator():
        prompts = dict(enumerate(request.prompts, request.first_turn))
        for episode in request.answer["episodes"]:
            if anchor := prompts.get(episode["last"]):
                spans.filter(anchor=anchor, kind=episode["kind"]).update(clear=episode["clear"])


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0026_corrections"),
    ]

    operations = [
        migrations.AddField(
            model_name="span",
            name="clear",
            field=models.BooleanField(default=False),
        ),
        migrations.RunPython(mark_clear, migrations.RunPython.noop),
    ]

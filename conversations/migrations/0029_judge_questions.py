from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def mark_answers_by_hand(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Whoever has answers, though no call was ever made for them, gave them by hand."""
    requests = apps.get_model("conversations", "JudgeRequest").objects
    called = requests.exclude(calls=None).values("conversation__owner")
    requests.filter(state="answered").exclude(conversation__owner__in=called).update(by_hand=True)


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0028_hidden_spans"),
    ]

    operations = [
        migrations.AddField(
            model_name="judgerequest",
            name="asker",
            field=models.CharField(blank=True, max_length=20),
        ),
        migrations.AddField(
            model_name="judgerequest",
            name="by_hand",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="judgerequest",
            name="question",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="judgerun",
            name="asked_for",
            field=models.JSONField(null=True),
        ),
        migrations.AlterField(
            model_name="judgerequest",
            name="first_turn",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="judgerequest",
            name="last_answer_tokens",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="judgerequest",
            name="prompts",
            field=models.JSONField(default=list),
        ),
        migrations.RunPython(mark_answers_by_hand, migrations.RunPython.noop),
    ]

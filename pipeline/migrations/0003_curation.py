"""Comparisons of pairs of facts, kept candidates, and facts that come from no conversation."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pipeline", "0001_squashed_0002"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="fact",
            name="rivals",
        ),
        migrations.AddField(
            model_name="commitline",
            name="after",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="fact",
            name="changed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="fact",
            name="compared",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="fact",
            name="is_added",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="fact",
            name="kept",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="fact",
            name="relayed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="fact",
            name="stated_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="fact",
            name="unconfirmed",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="commit",
            name="author",
            field=models.CharField(
                choices=[
                    ("archivist", "The Archivist"),
                    ("person", "You"),
                    ("agent", "Your agent"),
                    ("source", "A change in a conversation"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="commitline",
            name="before",
            field=models.JSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="commitline",
            name="op",
            field=models.CharField(
                choices=[
                    ("add", "Add"),
                    ("remove", "Remove"),
                    ("contradict", "Contradict"),
                    ("confirm", "Said again"),
                    ("edit", "Edit"),
                    ("pin", "Pin"),
                    ("unpin", "Unpin"),
                    ("retire", "Retire"),
                    ("reject", "Reject"),
                    ("reinstate", "Bring back"),
                    ("keep", "Keep"),
                    ("both", "Holds as well"),
                    ("replaced", "Replaced"),
                    ("carry", "Carried over"),
                    ("revert", "Undo"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="Comparison",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "link",
                    models.CharField(
                        choices=[
                            ("conflict", "Conflict"),
                            ("unsure", "Unsure"),
                            ("same", "Same"),
                            ("compatible", "Compatible"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "by",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Cues"), (2, "Judge"), (3, "Person")]
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "commit",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="pipeline.commit",
                    ),
                ),
                (
                    "fact",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="pipeline.fact",
                    ),
                ),
                (
                    "other",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="pipeline.fact",
                    ),
                ),
            ],
        ),
    ]

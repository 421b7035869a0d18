import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0032_pulse_edits"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="gauges",
            field=models.JSONField(blank=True, default=dict),
        ),
        # It is set for every stored conversation, and for no later one.
        migrations.AddField(
            model_name="conversation",
            name="lacks_usage",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="lacks_usage",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="messagerow",
            name="extra_tokens",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.CreateModel(
            name="UsageRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.BigIntegerField()),
                ("model", models.CharField(blank=True, max_length=100)),
                ("is_fast", models.BooleanField()),
                ("is_echo", models.BooleanField()),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("cache_write", models.BigIntegerField()),
                ("cache_write_hour", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("key", models.BigIntegerField(db_index=True)),
                ("is_counted", models.BooleanField()),
                ("position", models.PositiveIntegerField(null=True)),
                ("sent", models.BigIntegerField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="conversations.conversation",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["conversation", "at"], name="conversatio_convers_74aa7f_idx"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="UsageSum",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.BigIntegerField()),
                ("model", models.CharField(blank=True, max_length=100)),
                ("is_fast", models.BooleanField()),
                ("is_echo", models.BooleanField()),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("cache_write", models.BigIntegerField()),
                ("cache_write_hour", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("requests", models.PositiveIntegerField()),
                ("tier", models.PositiveIntegerField()),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="conversations.conversation",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["conversation", "at"], name="conversatio_convers_626b8c_idx"
                    )
                ],
            },
        ),
    ]

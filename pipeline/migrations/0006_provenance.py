import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pipeline", "0005_wait_for_the_judge"),
    ]

    operations = [
        migrations.AddField(
            model_name="clock",
            name="changes",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="harvest",
            name="removals",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="item",
            name="commit",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="milestones",
                to="pipeline.commit",
            ),
        ),
        migrations.AddField(
            model_name="item",
            name="input_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="item",
            name="made_from",
            field=models.ManyToManyField(related_name="led_to", to="pipeline.item"),
        ),
    ]

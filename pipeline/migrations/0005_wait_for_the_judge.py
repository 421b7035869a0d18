from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pipeline", "0004_decided_values"),
    ]

    operations = [
        migrations.AddField(
            model_name="clock",
            name="without_judge",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="harvest",
            name="answers",
            field=models.PositiveIntegerField(default=0),
        ),
    ]

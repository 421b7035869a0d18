from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0031_submissions"),
    ]

    operations = [
        migrations.AddField(
            model_name="pulse",
            name="ticks",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="pulse",
            name="unedited",
            field=models.TextField(blank=True),
        ),
    ]

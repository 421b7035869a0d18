from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("pipeline", "0008_recheck_sayings")]

    operations = [migrations.RenameModel("Verdict", "Comparison")]

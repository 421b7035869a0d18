"""Record the values that each earlier decision set, so that it can be rolled back alone."""

from typing import Any

from django.db import migrations


def record_values(apps: Any, schema_editor: Any) -> None:
    lines = apps.get_model("pipeline", "CommitLine").objects.exclude(before={})
    for line in lines.select_related("commit"):
        set_by: dict[str, dict[str, Any]] = {
            "edit": {"text": line.text},
            "pin": {"pinned": True, "retired_at": None, "rejected": False},
            "unpin": {"pinned": False},
            "retire": {"pinned": False, "retired_at": line.commit.created_at.isoformat()},
            "reject": {"pinned": False, "rejected": True},
            "reinstate": {"retired_at": None, "rejected": False},
        }
        line.after = set_by.get(line.op, {})
        # Only the fields that changed were recorded. The others had their new value already.
        line.before = line.after | line.before
        line.save(update_fields=["before", "after"])


class Migration(migrations.Migration):
    dependencies = [("pipeline", "0003_curation")]

    operations = [migrations.RunPython(record_values, migrations.RunPython.noop)]

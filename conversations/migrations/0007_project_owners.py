from typing import Any

from django.conf import settings
from django.db import migrations


def give_owners(apps: Any, schema_editor: Any) -> None:
    """Whoever first used a project made it. One that nobody uses goes to an administrator."""
    Membership = apps.get_model("conversations", "Membership")
    users = apps.get_model(settings.AUTH_USER_MODEL).objects
    administrator = users.filter(is_superuser=True).order_by("id").values_list("id", flat=True)
    for project in apps.get_model("conversations", "Project").objects.exclude(
        memberships__role="owner"
    ):
        creator = (
            project.conversations.order_by("id").values_list("owner", flat=True).first()
            or project.workspaces.order_by("id").values_list("owner", flat=True).first()
            or administrator.first()
        )
        if creator:
            Membership.objects.update_or_create(
                project=project, user_id=creator, defaults={"role": "owner"}
            )


class Migration(migrations.Migration):
    dependencies = [("conversations", "0006_own_projects")]

    operations = [migrations.RunPython(give_owners, migrations.RunPython.noop)]

"""Make the data folder usable, so that any command can be the first."""

import os

from aim_site.home import aim_home, setup_lock
from conversations.errors import Refusal


def start_django() -> None:
    """Set Django up and apply any migration that is due."""
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import call_command
    from django.db import DatabaseError, connection
    from django.db.migrations.executor import MigrationExecutor

    # People run `aim` inside their own Django projects, whose settings are not ours.
    os.environ["DJANGO_SETTINGS_MODULE"] = "aim_site.settings"
    try:
        django.setup()
        with setup_lock(aim_home()):
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False)
    except ImproperlyConfigured as error:
        raise Refusal(str(error)) from error
    except (OSError, DatabaseError) as error:
        raise Refusal(f"The data in {aim_home()} cannot be opened: {error}.") from error

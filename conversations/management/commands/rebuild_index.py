from typing import Any

from django.core.management.base import BaseCommand

from conversations.search.refill import rebuild_index


class Command(BaseCommand):
    help = "Build the search index again from the stored sources."

    def handle(self, *args: Any, **options: Any) -> None:
        rebuild_index()

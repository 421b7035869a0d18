from django.apps import AppConfig


class EngramsConfig(AppConfig):
    name = "pipeline.engrams"

    def ready(self) -> None:
        from conversations.search import sections
        from pipeline.engrams import library, receivers  # noqa: F401

        sections.register(library.search_section)

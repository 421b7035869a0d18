from django.apps import AppConfig


class PipelineConfig(AppConfig):
    name = "pipeline"
    verbose_name = "Waterfall"

    def ready(self) -> None:
        from conversations import signals
        from conversations.judge import questions
        from conversations.search import sections
        from pipeline import receivers  # noqa: F401  (importing it connects them)
        from pipeline.memory import late_secrets, search
        from pipeline.waterfall.questions import ASKER, Proposer

        questions.register(ASKER, Proposer())
        sections.register(search.search_section)
        signals.secrets_found.connect(late_secrets.clean_derived)

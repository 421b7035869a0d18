from django.apps import AppConfig


class ExchangeConfig(AppConfig):
    name = "pipeline.exchange"

    def ready(self) -> None:
        from conversations.signals import projects_merging
        from pipeline.exchange.remotes import follow_merge

        projects_merging.connect(follow_merge)

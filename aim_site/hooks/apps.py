from django.apps import AppConfig


class HooksConfig(AppConfig):
    name = "aim_site.hooks"

    def ready(self) -> None:
        from aim_site.hooks.pulses import leave_for_next_chat
        from conversations.signals import pulse_written

        pulse_written.connect(leave_for_next_chat)

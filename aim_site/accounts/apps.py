from django.apps import AppConfig
from django.conf import settings
from django.contrib.auth.signals import user_logged_in
from django.db.models.signals import pre_save


class AccountsConfig(AppConfig):
    name = "aim_site.accounts"

    def ready(self) -> None:
        from aim_site.accounts.invites import move_invites
        from aim_site.accounts.revoke import revoke_on_change_of_rights, revoke_reset_links
        from conversations.signals import projects_merging

        pre_save.connect(revoke_on_change_of_rights, settings.AUTH_USER_MODEL)
        user_logged_in.connect(revoke_reset_links)
        projects_merging.connect(move_invites)

"""Turn the judge on and off. It is each person's own choice, for their own chats."""

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from conversations.errors import Refusal
from conversations.judge.recipients import Recipient, recipient_for
from conversations.models import JudgeConsent, JudgeRequest, JudgeRun
from conversations.runtime.transactions import writing_for


class NoConsent(Refusal):
    """Nothing of this person's may be sent."""


def consent_of(user: User) -> JudgeConsent | None:
    return JudgeConsent.objects.filter(owner=user).select_related("owner").first()


def consented(user: User) -> tuple[JudgeConsent, Recipient]:
    """Return the person's consent and its recipient. Raise NoConsent unless it still holds."""
    consent = consent_of(user)
    if consent is None or not consent.owner.is_active:
        raise NoConsent("The judge is off. Turn it on with `aim judge on`, or on the Judge page.")
    try:
        recipient = recipient_for(consent.owner, consent.route, consent.model)
    except Refusal as refusal:
        raise NoConsent(f"The judge that you chose cannot be used. {refusal}") from None
    if recipient.fingerprint != consent.fingerprint:
        raise NoConsent(
            f"The recipient has changed to {recipient.description}. Nothing is sent until you"
            " agree to that, with `aim judge on` or on the Judge page."
        )
    consent.daily_budget = min(consent.daily_budget, recipient.allowance)
    return consent, recipient


def budget_with(user: User, recipient: Recipient, wanted: int | None = None) -> int:
    """Return the daily budget that the person would have: the one `wanted`, or else as before."""
    if wanted is None:
        consent = consent_of(user) or JudgeConsent()
        return min(consent.daily_budget, recipient.allowance)
    if not 0 < wanted <= recipient.allowance:
        raise Refusal(f"The daily budget must be between 1 and {recipient.allowance:,} tokens.")
    return wanted


def give_consent(
    user: User, recipient: Recipient, daily_budget: int | None = None, judges_new: bool = True
) -> JudgeConsent:
    """Record the consent, in place of any earlier one. Runs for another recipient are stopped."""
    with writing_for(user.pk):
        consent = consent_of(user) or JudgeConsent(owner=user)
        if consent.fingerprint != recipient.fingerprint:
            stop_runs(JudgeRun.objects.filter(owner=user), "You chose another judge.")
            consent.new_since = None
        consent.route, consent.model = recipient.name, recipient.model
        consent.fingerprint, consent.is_halted = recipient.fingerprint, False
        _set_terms(consent, budget_with(user, recipient, daily_budget), judges_new)
    return consent


def change_terms(user: User, daily_budget: int | None, judges_new: bool | None = None) -> None:
    """Change the budget, or whether new chats are judged unasked. None leaves either as it is."""
    with writing_for(user.pk):
        consent, recipient = consented(user)
        tokens = budget_with(user, recipient, daily_budget)
        was_on = consent.new_since is not None
        _set_terms(consent, tokens, was_on if judges_new is None else judges_new)


def _set_terms(consent: JudgeConsent, daily_budget: int, judges_new: bool) -> None:
    runs = JudgeRun.objects.filter(owner=consent.owner, state=JudgeRun.State.RUNNING)
    consent.daily_budget = daily_budget
    # Those that wait for the budget look again.
    runs.filter(setbacks=0).update(due_at=timezone.now(), note="")
    if judges_new and consent.route != JudgeConsent.Route.CHAT:
        consent.new_since = consent.new_since or timezone.now()
    else:
        consent.new_since = None
        stop_runs(runs.filter(kind=JudgeRun.Kind.NEW))
    consent.save()


def withdraw_consent(user: User) -> None:
    """Turn the judge off, and end any call that is under way. Answers and spending stay."""
    with writing_for(user.pk):
        JudgeConsent.objects.filter(owner=user).delete()
        JudgeRequest.objects.filter(conversation__owner=user, by_hand=True).update(by_hand=False)
        stop_runs(JudgeRun.objects.filter(owner=user), "The judge was turned off.")


def withdraw_every_consent() -> None:
    """For a restore: people may have changed their minds since the backup was made."""
    JudgeConsent.objects.all().delete()
    JudgeRequest.objects.filter(by_hand=True).update(by_hand=False)
    stop_runs(JudgeRun.objects.all(), "A backup was restored.")


def stop_runs(runs: QuerySet[JudgeRun], note: str = "") -> int:
    """Stop those that are running, also in the middle of a call. Return how many there were."""
    stopped = 0
    for run in runs.filter(state=JudgeRun.State.RUNNING):
        with writing_for(run.owner_id):
            running = JudgeRun.objects.filter(pk=run.pk, state=JudgeRun.State.RUNNING)
            stopped += running.update(state=JudgeRun.State.STOPPED, note=note)
            if run.kind == JudgeRun.Kind.NEW:
                # Its chats count as history from now on, or the next run would take them up.
                watching = JudgeConsent.objects.filter(owner=run.owner_id).exclude(new_since=None)
                watching.update(new_since=timezone.now())
    return stopped

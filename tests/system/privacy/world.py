"""What Olive keeps on the server, with a canary in every kind of thing."""

from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

from django.contrib.auth.models import Group, User
from django.contrib.contenttypes.models import ContentType
from django.core.files.uploadedfile import SimpleUploadedFile

from aim_site.accounts.invites import create_invite
from aim_site.accounts.tokens import create_token
from conversations.graveyard import quarantine
from conversations.handoff import reincarnate, resume
from conversations.importer import uploads
from conversations.judge import budget, requests
from conversations.judge.consent import give_consent
from conversations.judge.recipients import Api, recipient_for, set_endpoint
from conversations.judge.runs import start_run
from conversations.models import Conversation
from conversations.projects import members
from conversations.projects.projects import project_named
from conversations.sharing import share
from conversations.watcher.watched_folders import watch
from pipeline.engrams import edit as editing
from pipeline.engrams import forge, incoming, store
from pipeline.engrams import share as engram_sharing
from pipeline.engrams.content import Content
from pipeline.engrams.models import Engram
from pipeline.exchange.models import Remote
from pipeline.models import Change, Run, Stage
from pipeline.waterfall import config
from pipeline.waterfall.items import waterfalls
from pipeline.waterfall.run import run_now
from tests.stored import span_of
from tests.stories import BUTTON, CLOSING, EUREKA, Exchange, claude_code, edit, shell, story

# For Olive alone; for members; and inside what is shared, but redacted.
PRIVATE, SHARED, SECRET = "zebu", "okapi", "Quokka77x"
# In what the installation's owner keeps, which no other administrator may see.
OWNERS = "tapir"
# Stands beside each canary, to search for. A page repeats its query, so that cannot be a canary.
BAIT = "meerkat"


def _chat(word, folder):
    """Each message has the canary, and each block a secret too."""
    mark = f"{BAIT} {word} password={SECRET}"
    steps = [
        Exchange(f"Explain {mark}", mark, [shell(f"cat /home/{SECRET}/a", f"{mark}\n" * 60)]),
        *BUTTON,
        *EUREKA,
        *story((f"Never edit the {word} {BAIT} seed data", mark)),
        *CLOSING,
    ]
    for place in range(1, 7):
        step = steps[place]
        tools = [*step.tools, shell(f"echo {mark}", mark)] if place < 4 else step.tools
        steps[place] = Exchange(step.prompt, f"{mark} {step.reply}", tools)
    steps.append(Exchange(f"Rename the {word} module", mark, [edit(f"{word}.py", "a", mark)]))
    return claude_code(steps, session=f"session-{word}", cwd=str(folder))


class World:
    """`shared` and `private` hold, by the names that entries use, the ids of two sets of things.

    `left` holds those of the engram that a removed member had shared. `administrator` owns the
    installation.
    """

    def __init__(self, administrator, folder):
        self.administrator, self.folder = administrator, folder
        self.olive = User.objects.create_user("olive")
        self.shared, self.private, self.left = {}, {}, {}
        config.current()  # its row is made on first use
        set_endpoint(administrator, Api.OPENAI, "unused", "http://127.0.0.1:9/v1", SECRET)

    def plant_all(self):
        self.plant_project({})
        self.plant_shared()
        self.plant_private()

    def plant_project(self, joining):
        """The project with nothing in it. `joining` gives a person for each role that has one."""
        self.project = project = project_named("shop", self.olive)
        people = {**joining, "viewer": joining.get("viewer") or User.objects.create_user("other")}
        for role, person in people.items():
            project.memberships.create(user=person, role=role)
            list(waterfalls(person.pk))  # else their first look at that page would add theirs
        invite, _ = create_invite(self.administrator, project=project)
        folder = watch(self.administrator, str(self.folder))
        folder.files.create(name=f"{OWNERS}.jsonl", size=1, modified_ns=1, problem="Damaged.")
        self.common = {
            "owner": self.administrator.pk,
            "owners_token": create_token(self.administrator, f"{OWNERS} laptop")[0].pk,
            "project": project.pk,
            "olive": self.olive.pk,
            "member": people["viewer"].pk,
            "invite": invite.pk,
            "folder": folder.pk,
            "conversation_type": ContentType.objects.get_for_model(Conversation).pk,
            "remote": Remote.objects.create(
                url="/unused", project=project, keeper=self.administrator
            ).pk,
            "repository": self.folder / "team.git",
            "group": Group.objects.create(name="staff").pk,
        }

    def plant_departure(self, editor):
        """The editor shares an engram and a chat, and is removed from the project."""
        chat = SimpleUploadedFile("own.jsonl", claude_code(BUTTON, session="own").encode())
        uploads.receive(editor, [chat], "shop")
        share.share(Conversation.objects.get(owner=editor))
        engram = editing.create(editor, self.project, Content(title=BAIT, solution=BAIT))
        previewed = engram_sharing.preview(engram).digest
        engram_sharing.share(editor, engram, "project", previewed)
        self.left = {"engram": engram.pk, "uid": engram.uid, "previewed": previewed}
        members.remove_member(self.olive, self.project.memberships.get(user=editor))

    def plant_shared(self):
        """After a departure, Olive also edits the engram that was left behind."""
        if self.left:
            later = Content(title=f"{BAIT} {SHARED}", solution=f"{BAIT} {SHARED}", tags=(SHARED,))
            editing.edit(self.olive, Engram.objects.get(pk=self.left["engram"]), later)
        self.shared = self._conversation(SHARED) | self._engram(SHARED, "project")
        share.share(Conversation.objects.get(pk=self.shared["conversation"]))

    def plant_private(self):
        """Also what is made from the shared conversation: sharing it shares none of that."""
        self.private = self._conversation(PRIVATE) | self._engram(PRIVATE)
        for things in (self.private, self.shared):
            conversation = Conversation.objects.get(pk=things["conversation"])
            reincarnate.reincarnate(conversation, f"{PRIVATE} intent")
            things["copy"] = resume.offer_copy(conversation).pk
        forge.catch_up(self.olive)
        record = store.whole_record_of(Engram.objects.get(pk=self.private["engram"]))
        foreign = replace(record, uid=uuid4())
        waiting = incoming.take_from_outside(self.olive, self.project, foreign, approved=False)
        waterfall = waterfalls(self.olive.pk).get(project=self.project)
        list(run_now(waterfall, Stage))
        self._upload(claude_code(story(f"Always lint the {PRIVATE} code"), session="later"))
        list(run_now(waterfall, list(Stage)[:2]))
        self.common |= self._judge()
        self.common |= {
            "forged": Engram.objects.filter(origin=Engram.Origin.FORGED).earliest("id").pk,
            "waiting": waiting.engram.pk,
            "waterfall": waterfall.pk,
            "fact": waterfall.facts.get(text__contains=PRIVATE).pk,
            "item": waterfall.items.filter(stage=Stage.HARVESTER).latest("id").pk,
            "change": Change.objects.latest("id").pk,
            "commit": waterfall.commits.latest("id").pk,
            "run": Run.objects.latest("id").pk,
            "token": create_token(self.olive, f"{PRIVATE} laptop")[0].pk,
        }

    @property
    def sets(self):
        sets = {"private": self.common | self.private, "shared": self.common | self.shared}
        return sets | {"left": sets["shared"] | self.left}

    def _judge(self):
        """A run that waits for a day, a request that was given up, and one with dropped parts."""
        consent = give_consent(self.olive, recipient_for(self.olive, "endpoint"), judges_new=False)
        chat = Conversation.objects.filter(pk=self.private["conversation"])
        run, asked = start_run(self.olive, chat.get()), requests.pending(chat)
        run.note, run.due_at = f"It choked on {PRIVATE}.", run.due_at + timedelta(days=1)
        run.save()
        call = budget.reserve(consent, asked[0], 9000, run)
        budget.settle(call, call.State.FAILED, 2000)
        asked.update(attempts=budget.MOST_ATTEMPTS, failure=run.note, dropped=[PRIVATE])
        return {"recipient": consent.fingerprint, "judge_run": run.pk, "judge_call": call.pk}

    def _upload(self, content):
        file = SimpleUploadedFile(f"{PRIVATE}-{len(content)}.jsonl", content.encode())
        (upload,) = uploads.receive(self.olive, [file], "shop")
        return upload

    def _conversation(self, word):
        upload = self._upload(_chat(word, self.folder / PRIVATE))
        conversation = Conversation.objects.get(session=f"session-{word}")
        cut = quarantine.quarantine(span_of(conversation, "flipflop"))
        span = span_of(conversation, "eureka")
        return {
            "conversation": conversation.pk,
            "message": conversation.messages.get(position=0).pk,
            "entry": cut.pk,
            "ref": cut.marker.partition(" ref ")[2][:8],
            "span": span.pk,
            "first": span.first.position,
            "last": span.anchor.position,
            "upload": upload.pk,
            "digest": conversation.sources.get().digest,
        }

    def _engram(self, word, audience=""):
        mark = f"{BAIT} {word} password={SECRET}"
        draft = Content(title=f"{PRIVATE} draft", solution=f"{BAIT} {PRIVATE}")
        engram = editing.create(self.olive, self.project, draft)
        first_version = engram.version
        content = Content(title=mark, problem=mark, solution=mark, error=mark, tags=(word,))
        editing.edit(self.olive, engram, content)
        previewed = engram_sharing.preview(engram).digest
        if audience:
            engram_sharing.share(self.olive, engram, audience, previewed)
        return {
            "engram": engram.pk,
            "uid": engram.uid,
            "draft": first_version,
            "previewed": previewed,
        }

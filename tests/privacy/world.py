"""What Olive keeps on the server, with a canary in every kind of thing."""

from django.contrib.auth.models import Group, User
from django.contrib.contenttypes.models import ContentType
from django.core.files.uploadedfile import SimpleUploadedFile

from aim_site.accounts.invites import create_invite
from aim_site.accounts.tokens import create_token
from conversations.actions import graveyard, handoff, resuming, sharing, uploads
from conversations.actions.projects import project_named
from conversations.actions.watching import watch
from conversations.models import Conversation
from pipeline.actions.running import run_now
from pipeline.engrams import editing, forging
from pipeline.engrams import sharing as engram_sharing
from pipeline.engrams.content import Content
from pipeline.engrams.models import Engram
from pipeline.exchange.models import Remote
from pipeline.models import Change, Run, Stage
from pipeline.storage import config
from pipeline.storage.waterfalls import waterfalls
from tests.stored import span_of
from tests.stories import BUTTON, CLOSING, EUREKA, Exchange, claude_code, edit, shell, story

# For Olive alone; for members; and inside what is shared, but redacted.
PRIVATE, SHARED, SECRET = "zebu", "okapi", "Quokka77x"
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
    """`shared` and `private` hold, by the names that entries use, the ids of two sets of things."""

    def __init__(self, administrator, folder):
        self.administrator, self.folder = administrator, folder
        self.olive = User.objects.create_user("olive")
        self.shared, self.private = {}, {}
        config.current()  # its row is made on first use

    def plant_shared(self, members):
        self.project = project = project_named("shop", self.olive)
        people = {**members, "viewer": members.get("viewer") or User.objects.create_user("other")}
        for role, person in people.items():
            project.memberships.create(user=person, role=role)
            list(waterfalls(person.pk))  # else their first look at that page would add theirs
        invite, _ = create_invite(self.administrator, project=project)
        self.common = {
            "project": project.pk,
            "olive": self.olive.pk,
            "member": people["viewer"].pk,
            "invite": invite.pk,
            "folder": watch(self.administrator, str(self.folder)).pk,
            "conversation_type": ContentType.objects.get_for_model(Conversation).pk,
            "remote": Remote.objects.create(
                url="/unused", project=project, keeper=self.administrator
            ).pk,
            "repository": self.folder / "team.git",
            "group": Group.objects.create(name="staff").pk,
        }
        self.shared = self._conversation(SHARED) | self._engram(SHARED, "project")
        sharing.share(Conversation.objects.get(pk=self.shared["conversation"]))

    def plant_private(self):
        """Also what is made from the shared conversation: sharing it shares none of that."""
        self.private = self._conversation(PRIVATE) | self._engram(PRIVATE)
        for things in (self.private, self.shared):
            conversation = Conversation.objects.get(pk=things["conversation"])
            handoff.reincarnate(conversation, f"{PRIVATE} intent")
            things["copy"] = resuming.offer_copy(conversation).pk
        forging.catch_up(self.olive)
        waiting = self._engram(PRIVATE)["engram"]
        Engram.objects.filter(pk=waiting).update(approved=False)
        waterfall = waterfalls(self.olive.pk).get(project=self.project)
        list(run_now(waterfall, Stage))
        self._upload(claude_code(story(f"Always lint the {PRIVATE} code"), session="later"))
        list(run_now(waterfall, list(Stage)[:2]))
        self.common |= {
            "forged": Engram.objects.filter(origin=Engram.Origin.FORGED).earliest("id").pk,
            "waiting": waiting,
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
        return {"private": self.common | self.private, "shared": self.common | self.shared}

    def _upload(self, content):
        file = SimpleUploadedFile(f"{PRIVATE}-{len(content)}.jsonl", content.encode())
        (upload,) = uploads.receive(self.olive, [file], "shop")
        return upload

    def _conversation(self, word):
        upload = self._upload(_chat(word, self.folder / PRIVATE))
        conversation = Conversation.objects.get(session=f"session-{word}")
        cut = graveyard.quarantine(span_of(conversation, "flipflop"))
        span = span_of(conversation, "eureka")
        return {
            "conversation": conversation.pk,
            "message": conversation.messages.get(position=0).pk,
            "entry": cut.pk,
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

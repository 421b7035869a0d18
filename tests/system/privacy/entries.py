"""One entry for each route and MCP tool: the calls that make it do its job for Olive.

`get("{conversation}", q=BAIT)` fills the route's parameters in order, and sends the rest as its
query or form. The names in braces are those of `World`; each call is made for the private and for
the shared thing of that name. A call may change something only for Olive, and those in `by`.
"""

from tests.system.privacy.calls import Call
from tests.system.privacy.world import BAIT

ANYONE = frozenset({"anyone"})
# The administrator who owns the installation, and either administrator.
OWNER = frozenset({"administrator"})
ADMINISTRATOR = OWNER | {"second administrator"}
EDITOR = frozenset({"editor"})


def _call(method):
    def call(*arguments, by=frozenset(), works=True, at="", **data):
        return [Call(method, arguments, data, by, works, at)]

    return call


get, post, put, tool = map(_call, ["GET", "POST", "PUT", "TOOL"])
C, P, E = "{conversation}", "{project}", "{engram}"
SEARCH = get() + get(q=BAIT) + get(q=BAIT, project=P)


def admin(model, id, *, adds=False, deletes=True, by=ADMINISTRATOR):
    """The six routes of a registered model. These are the calls that would show what it holds."""
    one = f"admin/{model}/<path:object_id>"
    return {
        f"admin/{model}/": get() + get(q=BAIT),
        f"admin/{model}/add/": get(works=adds),
        f"{one}/": get(id),
        f"{one}/change/": get(id),
        f"{one}/history/": get(id),
        f"{one}/delete/": get(id, works=deletes) + post(id, post="yes", by=by, works=False),
    }


# fmt: off
ROUTES = {
    "": SEARCH + get(sort="cost") + post(action="move", conversation=C, name="elsewhere")
    + post(action="judge", conversation=C, confirmed="yes") + post(action="delete", conversation=C, works=False)
    + post(action="delete", conversation=C, confirmed="yes"),
    "uploads/": post(project="shop", by=ANYONE, works=False),
    "uploads/seen/": post(upload="{upload}"),
    "uploads/<uuid:id>/": get("{upload}"),
    "demo/": post(by=ANYONE),
    "overview/": get() + get(project=P) + get(period="all", by="client", show="tokens"),
    "overview/new/<slug:what>/": get("facts") + get("fixes", project=P),
    "overview/count/": post(by=ANYONE),
    "overview/<slug:figure>/": get("spent") + get("waste", project=P) + get("lean", period="all"),
    "conversations/<int:id>/": get(C) + get(C, view="agent"),
    "conversations/<int:id>/messages/": get(C),
    "conversations/<int:id>/prompts/": get(C),
    "conversations/<int:id>/changes/": get(C),
    "conversations/<int:id>/download/<slug:form>/": get(C, "original") + get(C, "markdown"),
    "conversations/<int:id>/fold/": get(C) + post(C),
    "conversations/<int:id>/prune/": post(C),
    "conversations/<int:id>/cut/": post(C, message="{message}"),
    "conversations/<int:id>/mark/<slug:kind>/": post(C, "flipflop", message="{message}"),
    "conversations/<int:id>/judge/": get(C) + post(C),
    "conversations/<int:id>/move/": post(C, name="elsewhere"),
    "conversations/<int:id>/delete/": get(C) + post(C),
    "conversations/<int:id>/share/": post(C),
    "conversations/<int:id>/share/choices/": get(C) + post(C, hide="anything"),
    "conversations/<int:id>/unshare/": post(C),
    "conversations/<int:id>/resume/": post(C, works=False),
    "conversations/<int:id>/reincarnate/": post(C, intent="another"),
    "conversations/<int:id>/pulse/": get(C) + post(C, text="edited"),
    "conversations/<int:id>/pulse/download/": get(C),
    "conversations/<int:id>/flight-recorder/": get(C),
    "messages/<int:id>/blocks/<int:index>/": get("{message}", 0),
    "spans/<int:id>/adjust/": get("{span}") + post("{span}", first="{first}", last="{last}"),
    "spans/<int:id>/<slug:action>/": post("{span}", "quarantine") + post("{span}", "accept"),
    "copies/<int:id>/": get("{copy}"),
    "copies/<int:id>/download/": get("{copy}"),
    "shared/": SEARCH,
    "shared/<int:id>/": get(C),
    "shared/<int:id>/download/": get(C),
    "shared/messages/<int:id>/blocks/<int:index>/": get("{message}", 0),
    "shared/graveyard/": SEARCH,
    "shared/graveyard/<int:id>/": get("{entry}"),
    "shared/search/": SEARCH,
    "judge/": get(),
    "judge/consent/": get(route="endpoint") + get(route="chat", conversation=C) + post(route="endpoint", conversation=C, fingerprint="{recipient}", daily_budget=50000),
    "judge/off/": post(),
    "judge/terms/": post(daily_budget=50000),
    "judge/history/": post(project=P),
    "judge/runs/<int:id>/stop/": post("{judge_run}"),
    # It writes a file, which no call's end takes back. tests/conversations/judge/ has who may.
    "judge/endpoint/": get(by=ADMINISTRATOR) + post(api="none", works=False),
    "review/": SEARCH + get(after="{span}"),
    "review/decide/": post(action="quarantine", span="{span}"),
    "graveyard/": SEARCH,
    "graveyard/<int:id>/": get("{entry}"),
    "graveyard/<int:id>/restore/": post("{entry}"),
    "search/": SEARCH,
    "projects/": get(),
    "projects/new/": post(name="shop", by=ANYONE, works=False) + post(name="fresh", by=ANYONE),
    "projects/merge/": post(project=P, name="taken", confirmed="yes"),
    "projects/<int:id>/lean/": get(P),
    "projects/<int:id>/mode/": post(P, mode="off"),
    "projects/<int:id>/detect/": post(P, by=ANYONE),
    "projects/<int:id>/members/": get(P),
    "projects/<int:id>/members/add/": post(P, name="outsider", role="owner", by=ADMINISTRATOR),
    "projects/<int:id>/members/accept/": post(P, by=ANYONE),
    "projects/<int:id>/members/<int:person>/role/": post(P, "{member}", role="owner", by=ADMINISTRATOR),
    "projects/<int:id>/members/<int:person>/remove/": post(P, "{member}", confirmed="yes", by=ADMINISTRATOR | {"viewer"}),
    "folders/": get(by=OWNER),
    "folders/watch/": post(path="~", by=OWNER),
    "folders/<int:id>/unwatch/": post("{folder}", by=OWNER),

    "waterfall/": get() + get(project=P),
    "waterfall/<int:id>/run/": post("{waterfall}", stage="all"),
    "waterfall/<int:id>/<slug:stage>/": get("{waterfall}", "harvester") + get("{waterfall}", "proposer")
    + get("{waterfall}", "archivist"),
    "waterfall/items/<int:id>/": get("{item}"),
    "memory/": get() + get(project=P),
    "memory/<int:id>/knowledge-items/": post("{waterfall}", wanted="yes", works=False),
    "memory/<int:id>/facts/": post("{waterfall}", text="Water the plants daily"),
    "memory/facts/<int:id>/<slug:action>/": post("{fact}", "retire"),
    "memory/changes/<int:id>/<slug:action>/": post("{change}", "reject"),
    "memory/commits/<int:id>/roll-back/": post("{commit}"),

    "engrams/": SEARCH + get(show="private") + get(author="olive"),
    "engrams/new/": get() + post(project="shop", solution="Mine.", by=ANYONE),
    "engrams/approve/": post(engram="{waiting}"),
    "engrams/reject/": post(engram="{waiting}"),
    "engrams/upload/": post(project="shop", works=False),
    "engrams/download/": post(engram=E, works=False),
    "engrams/<int:id>/": get(E) + get("{forged}") + get("{waiting}"),
    "engrams/<int:id>/markdown/": get(E),
    "engrams/<int:id>/download/": get(E),
    "engrams/<int:id>/edit/": get(E, version="{draft}") + get(E, merge="{forged}") + post(E, solution="Changed.", by=EDITOR),
    "engrams/<int:id>/share/": get(E) + post(E, audience="everyone", previewed="{previewed}"),
    "engrams/<int:id>/move/": post(E, project=P, works=False),
    "engrams/<int:id>/retract/": post(E),
    "engrams/<int:id>/mark/": post(E, by=EDITOR),
    "engrams/<int:id>/delete/": get(E) + post(E),

    "sync/": get(),
    "sync/now/": post(by=EDITOR | ADMINISTRATOR | {"viewer"}),
    "remotes/": post(url="{repository}", by=ADMINISTRATOR),
    "remotes/<int:id>/schedule/": post("{remote}", every=15, by=ADMINISTRATOR),
    "remotes/<int:id>/remove/": post("{remote}", by=ADMINISTRATOR),
    # tests/pipeline/exchange/test_api.py has each of the API's routes, and fails for a new one.
    "api/v1/<path:route>": [
        *get(at="api/v1/me"), *get(at="api/v1/engrams"), *get(at="api/v1/engrams/{uid}"),
        *put(at="api/v1/engrams/{uid}", epoch=2, created_at="2026-01-01T00:00:00Z", versions=[]),
        *get(at="api/v1/originals"), *get(at="api/v1/originals/{digest}"),
    ],

    "login/": get() + post(username="olive", password="guess", works=False),
    "logout/": post(works=False),
    "welcome/<str:token>/": get("guess", works=False),
    "join/<str:token>/": post("guess", username="new", password1="long-enough-1", password2="long-enough-1", works=False),
    "reset/<int:id>/<str:token>/": post("{olive}", "guess", new_password1="long-enough-1", new_password2="long-enough-1", works=False),
    "password/": get(),
    "tokens/": get() + post(name="new", by=ANYONE),
    "tokens/<int:id>/revoke/": post("{token}") + post("{owners_token}", by=OWNER, works=False),
    "people/": get(by=ADMINISTRATOR),
    "people/<int:id>/reset/": post("{olive}", by=ADMINISTRATOR) + post("{owner}", works=False),
    "people/<int:id>/<slug:action>/": post("{olive}", "promote", by=ADMINISTRATOR) + post("{owner}", "demote", works=False) + post("{owner}", "deactivate", works=False),
    "invites/": post(project=P, role="owner", days=7, by=ADMINISTRATOR),
    "invites/<int:id>/revoke/": post("{invite}", by=ADMINISTRATOR),
    "mcp": post(works=False),

    "admin/": get(),
    "admin/login/": get(),
    "admin/logout/": post(works=False),
    "admin/password_change/": get(),
    "admin/password_change/done/": get(),
    "admin/jsi18n/": get(),
    "admin/autocomplete/": get(app_label="conversations", model_name="message", field_name="conversation", works=False),
    "admin/r/<path:content_type_id>/<path:object_id>/": get("{conversation_type}", C, works=False),
    "admin/<app_label>/": get("conversations") + get("pipeline"),
    "admin/<url>": get("conversations/conversation/", works=False),
    "admin/auth/user/<id>/password/": post("{olive}", password1="long-enough-1", password2="long-enough-1", usable_password="true", works=False),
    **admin("auth/user", "{olive}", adds=True, deletes=False),
    "admin/auth/user/<path:object_id>/change/": get("{olive}") + post("{owner}", username="renamed", by=OWNER),
    **admin("auth/group", "{group}", adds=True),
    **admin("conversations/judgecall", "{judge_call}", deletes=False),
    **admin("conversations/judgerun", "{judge_run}", deletes=False),
    **admin("conversations/project", P),
    **admin("conversations/watchedfolder", "{folder}", adds=True, by=OWNER),
    **admin("engrams/engram", E, deletes=False),
    **admin("pipeline/configuration", 1, deletes=False),
    **admin("pipeline/run", "{run}"),
}

TOOLS = {
    "search_history": tool(query=BAIT) + tool(query=BAIT, project="shop") + tool(query=BAIT, conversation=C),
    "search_graveyard": tool() + tool(question=BAIT) + tool(question="which hex code?", conversation=C),
    "read_graveyard": tool(ref="{ref}"),
    "read_message": tool(message="{message}", after=10),
    "read_pulse": tool() + tool(conversation=C),
    "read_memory": tool() + tool(project="shop"),
    "remember": tool(text="Water the plants daily", project="shop", by=ANYONE),
    "search_engrams": tool(query=BAIT) + tool(query=BAIT, project="shop"),
    "read_engram": tool(engram=E) + tool(engram="{forged}"),
    "list_spans": tool() + tool(conversation=C),
    "quarantine": tool(span="{span}"),
    "restore": tool(entry="{entry}"),
    # They need another consent than Olive's, so test_walk.py has a test for them alone.
    "take_judge_request": tool(project="shop", works=False),
    "answer_judge_request": tool(request=1, answer="{{}}", works=False),
}
# fmt: on

# What a visitor who is not logged in may get an answer from.
PUBLIC = {
    "login/",
    "admin/login/",
    "welcome/<str:token>/",
    "join/<str:token>/",
    "reset/<int:id>/<str:token>/",
}

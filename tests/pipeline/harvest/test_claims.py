import pytest

from pipeline.distil.match_facts import remainder
from pipeline.harvest.claims import Relation, forgotten, relation

PNPM = "We use pnpm here, never npm."
LINT = "Always run the linter before committing."


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (PNPM, "Always use pnpm, not npm."),
        (PNPM, "Use pnpm instead of npm."),
        (PNPM, "Don't use npm, use pnpm."),
        (PNPM, "This project uses pnpm as its package manager."),
        (PNPM, "Use pnpm, because npm breaks the lock file."),
        (LINT, "Before you commit, run lint."),
        (LINT, "Never commit without running the linter."),
        (LINT, "Make sure to lint before every commit."),
        ("Never edit the generated files.", "Don't touch generated files."),
        (PNPM, "We use pnpm, never npm or yarn."),
        ("Always write type hints.", "Use type hints everywhere."),
        ("Run the tests before committing.", "Never commit without testing first."),
        ("Leave the seed data alone.", "Do not modify the seed data."),
        ("Never push directly to main.", "Don't push to main."),
        ("I'll do the commit myself.", "Never commit."),
        ("Siempre usa pnpm.", "Usamos pnpm."),
        ("I want to avoid using casts/ignores.", "I'd like to avoid using casts and ignores."),
        ("Avoid globals as much as possible.", "Avoid globals."),
        ("Use dataclasses wherever we can.", "Always use dataclasses."),
    ],
)
def test_a_rule_in_other_words_is_the_same(one, other):
    assert relation(one, other) is relation(other, one) is Relation.SAME


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("Switch to bun, stop using pnpm.", PNPM),
        ("Switch from pnpm to bun.", PNPM),
        ("Use npm.", PNPM),
        ("Use spaces.", "Use tabs."),
        ("Indent with 4 spaces.", "Always use tabs for indentation."),
        ("Never squash commits.", "Always squash commits."),
        ("Use httpx instead of requests.", "We use requests."),
        ("Use httpx instead of requests.", "Use requests for HTTP calls."),
        ("Stop using Sentry.", "We use Sentry for error reports."),
        ("Switch to Loki for logs.", "We use Splunk for logs."),
        ("You can commit yourself.", "I'll do the commit myself."),
        ("You can push without asking.", "Never push without asking."),
        ("Keep lines under 100 characters.", "Keep lines under 80 characters."),
        ("Never squash commits.", "Always squash commits before merging."),
        ("Never add type hints.", "Always write type hints."),
        ("We moved from Heroku to Fly.io.", "We deploy with Heroku."),
        ("It's fine to push to main.", "Never push to main."),
        ("Use Python 3.12.", "We use Python 3.11."),
        ("We no longer send mail through SES.", "Always send mail through SES."),
        ("We replaced winston with pino.", "Always log with winston."),
        ("The queue host is now mq2.shop.test.", "The queue host is mq.shop.test."),
        ("Class components are fine now.", "Never use class components."),
        ("Ann approves all releases now.", "Bo approves all releases."),
        ("The legacy folder is no longer off limits.", "Never touch the legacy folder."),
        ("We don't need changelog entries any more.", "Always add a changelog entry."),
        ("Nunca uses tabs.", "Siempre usa tabs."),
        ("You can use globals now.", "Avoid globals where possible."),
        ("You can use casts now.", "Avoid casts and ignores."),
        ("We deploy to Scaleway now, not Hetzner.", "We deploy to Hetzner."),
    ],
)
def test_a_later_word_contradicts(later, earlier):
    assert relation(later, earlier) is relation(earlier, later) is Relation.CONTRADICTS


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use date-fns for dates.", "Always use moment for dates."),
        ("Migrations go in src/migrations.", "Always put migrations in db/migrate."),
        ("Use yapf for formatting.", "Always format the code with black."),
        ("The default branch is now trunk.", "The default branch is master."),
        ("We use Prisma now.", "Always use Sequelize for database access."),
        ("Never use lodash.", "Use lodash for deep copies."),
        ("You can push to main for hotfixes now.", "Never push to main."),
    ],
)
def test_two_answers_to_one_question_may_conflict(one, other):
    assert relation(one, other) is relation(other, one) is Relation.UNSURE


@pytest.mark.parametrize(
    ("earlier", "later", "rest"),
    [
        ("We use Jest, and always squash commits.", "We use Vitest.", "Always squash commits."),
        ("Use tabs and never use semicolons.", "Always use semicolons.", "Use tabs."),
        (
            "Run black, isort and mypy before committing.",
            "Use ruff instead of black.",
            "Run isort and mypy before committing.",
        ),
        (
            "Before a release, run tox and update the changelog.",
            "Stop using tox.",
            "Before a release, update the changelog.",
        ),
        (
            "Avoid casts and ignores if possible.",
            "Casts are fine now.",
            "Avoid ignores if possible.",
        ),
        ("We use Yarn, and never update it.", "Stop using Yarn.", ""),
        (PNPM, "Use bun instead of pnpm.", ""),
        ("We use pnpm and Jest.", "Never force-push.", ""),
    ],
)
def test_what_remains_of_a_sentence_that_is_half_replaced(earlier, later, rest):
    assert remainder(earlier, later) == rest


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (LINT, "Always run the tests before committing."),
        (LINT, "Always run the linter after committing."),
        ("Run lint before tests.", "Run tests before lint."),
        ("Never log passwords in production.", "Never log emails in production."),
        ("Never push to main.", "Never commit to main."),
        ("Use Postgres in production.", "Use SQLite in tests."),
        ("Use npm for the docs site.", "We use pnpm."),
        ("Never use pnpm in Docker.", "We use pnpm."),
        ("Never use npm.", "Never use yarn."),
        ("Use zod for validation.", "Always use axios for HTTP requests."),
        ("We deploy with Docker.", "We deploy to Hetzner."),
        ("We deploy the API to Render now.", "We deploy the site to Hetzner."),
        ("We no longer use Redis for sessions.", "We use Redis for caching."),
        ("Use factories instead of fixtures for tests.", "Use pytest for tests."),
        ("Use type hints in scripts.", "Use f-strings in scripts."),
        ("The API is public.", "The API is versioned."),
        ("Write tests in TypeScript.", "Put tests in the spec/ folder."),
        ("Migrations must be small.", "Migrations must be reversible."),
        ("You can push to the preview branch now.", "Never push to main."),
        ("Never commit.", "Write commit messages in English."),
        ("Use tabs in Makefiles.", "Use spaces."),
        ("Never edit src/a.py.", "Never edit src/b.py."),
        ("Never edit docs/plans.", "You can edit docs now."),
        ("Never use Go.", "Never use Rust."),
        ("Never run migrations.", "Always write migrations."),
        ("Never merge main into dev.", "Never merge dev into main."),
        ("Never run migrations by hand.", "Always run migrations."),
        ("Use ruff for linting.", "Use black for formatting."),
        ("Never use var, eval or with.", "Never use eval."),
        ("", PNPM),
    ],
)
def test_rules_that_can_both_hold_are_unrelated(one, other):
    assert relation(one, other) is relation(other, one) is Relation.UNRELATED


@pytest.mark.parametrize(
    ("about", "indexes"),
    [
        ("Forget the rule about pnpm", [0]),
        ("The linting rule no longer applies", [1]),
        ("Forget what I said about generated files", [2]),
        ("Always lint before you commit.", [1]),
        ("Forget the package manager rule", [0]),
        ("You no longer need to run the linter before committing", [1]),
        ("Forget the rule about Docker", []),
        ("Forget that rule", []),
        ("", []),
    ],
)
def test_forgetting_names_its_facts(about, indexes):
    known = [PNPM, LINT, "Never edit the generated files."]
    assert forgotten(about, known) == indexes


def test_turning_down_what_a_tool_replaces_adds_nothing():
    assert relation("Use bun, not node.", "Use bun.") is Relation.SAME


def test_a_noun_in_ing_is_the_same_word_in_the_plural():
    assert forgotten("Drop the docstring rule", [LINT, "Always write docstrings."]) == [1]

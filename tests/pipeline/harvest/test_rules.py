import pytest

from conversations.cuts.injection import wrap
from tests.pipeline.harvest.harvesting import candidates, facts, notes, texts


@pytest.mark.parametrize(
    "rule",
    [
        "Always run the linter before committing.",
        "Never edit the generated files.",
        "We use pnpm here, never npm.",
        "We don't use Redux.",
        "This project uses Poetry.",
        "Use tabs, not spaces.",
        "Don't commit directly to main.",
        "Do not touch the lock file.",
        "Don't use npm, use pnpm.",
        "I prefer pytest over unittest.",
        "All API responses must be JSON.",
        "Migrations must always be reversible.",
        "Commit messages should be in the imperative mood.",
        "Before committing, always run `make lint`.",
        "Whenever you change a model, add a migration.",
        "Run the tests before pushing.",
        "Never commit .env files.",
        "We never mock the database in tests.",
        "Stop using moment.js.",
        "The vendor folder is off limits.",
        "All money amounts are stored in cents, never floats.",
        "Ask me before adding any new dependency.",
        "Every new endpoint needs an integration test.",
        "Our migrations have to be reversible.",
        "Any schema change has to go through Alembic.",
        "I'll run the server myself.",
        "I will restart the containers myself.",
        "Leave the deploys to me.",
        "Don't run CI, too slow.",
        "Don't rebuild the images, it takes forever.",
        "You must not modify anything under vendor/.",
        "We store uploads in S3.",
        "We use Sentry for error tracking.",
        "We're using Bun.",
        "Run the tests with `just check`.",
        "Answer in German.",
        "Do not run the importer at all.",
        "I want to avoid mocks as much as possible.",
        "We use Zustand for state. It replaces Redux.",
        "Siempre usa pnpm en este proyecto.",
        "Nunca edite os arquivos gerados.",
        "Utilise toujours des tabulations.",
        "Wir verwenden hier pnpm.",
        "Никогда не трогай файлы миграций.",
        "提交之前务必运行测试。",
    ],
)
def test_a_plain_rule_is_kept_word_for_word(rule):
    assert facts(rule) == [rule]


@pytest.mark.parametrize(
    ("prompt", "fact"),
    [
        ("From now on, write commit messages in English", "Write commit messages in English."),
        ("Remember that staging runs on port 5433", "Staging runs on port 5433."),
        ("ok, use ruff for linting going forward", "Use ruff for linting."),
        ("Rule: no default exports", "No default exports."),
        ("Add a login page, and always use TypeScript", "Always use TypeScript."),
        ("Add a footer. Oh, and never inline styles!", "Never inline styles."),
        ("Fix the header (never edit dist/ by hand)", "Never edit dist/ by hand."),
        ("Never force-push, now fix the build", "Never force-push."),
        ("Fix the build, we're on Node 22, keep that in mind", "We're on Node 22."),
        ("用中文回答", "用中文回答。"),
        ("Never log passwords, you idiot", "Never log passwords."),
        ("Do not use Layouts.app. Please remember that", "Do not use Layouts.app."),
        ("Fix the footer, I'll do the commits", "I'll do the commits."),
        ("Add paging. don't run the e2e suite, too slow", "Don't run the e2e suite, too slow."),
        ("Tabs, not spaces, always", "Tabs, not spaces."),
        ("Don't commit, I'll do the commits", "Don't commit, I'll do the commits."),
        ("Add the invoice - remember that amounts are in cents", "Amounts are in cents."),
        ("We support old browsers so never use subgrid", "Never use subgrid."),
        ("Add a route; the vendor folder is off limits", "The vendor folder is off limits."),
        ("I told you, don't run the importer", "Don't run the importer."),
        ("Keep in mind that prices include VAT", "Prices include VAT."),
        ("we changed our minds: always use spaces", "Always use spaces."),
        ("no, we use yarn", "We use yarn."),
        ("Can you always add type hints?", "Always add type hints."),
        ("# always sort imports", "Always sort imports."),
        ("Never edit /home/ann/shop/schema.sql", "Never edit schema.sql."),
        ("Our database is MySQL, remember that.", "Our database is MySQL."),
        ("Note for the future: CI runs on Node 18.", "CI runs on Node 18."),
        ("Copilot said:\n```\nNever use tabs\n```\nWe use tabs.", "We use tabs."),
    ],
)
def test_a_rule_is_taken_out_of_what_surrounds_it(prompt, fact):
    assert facts(prompt) == [fact]


def test_each_line_of_a_list_of_rules_is_one():
    prompt = (
        "Some rules for this repo:\n- small commits only\n- dates are stored in UTC\nAdd a page"
    )
    assert facts(prompt) == ["Small commits only.", "Dates are stored in UTC."]


@pytest.mark.parametrize(
    "prompt",
    [
        "Don't write code yet",
        "Never touch the cache for now",
        "Always do that",
        "Always do things properly",
        "From now on be more careful",
        "Remember we are a team",
        "We use both",
        "I told you to use green for the badge",
        "Use a rocket emoji",
        "Make sure to fix the spinner everywhere",
        "We need to sort the rows before paging them",
        "Archived orders should always appear last",
        "Keep in mind that the chart should match the table",
        "Don't run the tests, just fix the typo",
        "Remember to close the issue",
        "Remember the crash from Monday",
        "Always show the total under the cart",
        "Settings must have the option to change passwords",
        "We use Stripe and the webhook is failing",
        "Build this.\n" + "- Orders must never be lost, whatever happens to them\n" * 12,
        "Never edit this file",
        "Never change anything in there",
        "Don't touch it",
        "Never mind",
        "I'll test it myself",
        "I'll fix the footer myself",
        "I'll run the server myself this time",
        "Don't run CI yet, too slow",
        "It always fails on Mondays",
        "always returns null for me",
        "I never got the email",
        "Should we always run the linter?",
        "why do we use pnpm here",
        "Maybe we should always squash",
        "Remember when we fixed the cache?",
        "The docs say: always call close() on the pool",
        "ChatGPT suggested this:\n\nAlways use an ORM. Never write raw SQL.",
        "My colleague says we should never use globals",
        'Add a banner that reads "Never share your password"',
        "Look:\n```\nAlways run migrations first\n```",
        "> Always run migrations first",
        "[WARN] 12:00:01 pool is slow\nNever call close twice\n[WARN] 12:00:02 again",
        "Build this\n\n# Spec\n\nNever store card numbers.",
        "You are an expert reviewer. Always cite line numbers.",
        "/review always check the tests",
        "This session is being continued from a previous conversation. Always use tabs.",
        "Never be such a stupid idiot",
        "The docs say you must always close the client.",
        "Ask me before deleting the old branch.",
        "Our tests have to be fixed before lunch.",
        "We use the old token here by mistake.",
        "We shouldn't ever end up with an empty cart here.",
        "Add a sales chart. Keep in mind that some orders have no date.",
        "All the orders are stored in the wrong table.",
        "Always connect to localhost:54871",
        wrap("memory", "- Always use pnpm") + "\nAdd a footer",
    ],
)
def test_what_only_looks_like_a_rule_makes_no_fact(prompt):
    assert facts(prompt) == []


def test_an_instruction_beside_a_task_waits_to_be_repeated():
    (rule,) = [n for n in notes("Fix the parser, don't change the lexer") if n.kind == "rule"]
    assert (rule.text, rule.needs) == ("Don't change the lexer.", 2)


@pytest.mark.parametrize("title", ["", "Paging for orders\n\n"])
def test_a_clients_stock_prompt_is_not_even_a_rule_in_waiting(title):
    stock = "Implement the plan as specified. Do not change the outline.\n\nNever skip a step."
    assert texts("rule", title + stock) == []
    assert facts(f"Always use tabs.\n\n{stock}") == ["Always use tabs."]


@pytest.mark.parametrize(
    "prompt",
    [
        "You can commit to main now.",
        "The default branch is now `trunk`.",
        "Generally it's better to restart the whole stack.",
        "I don't want special cases for single shops.",
        "Let's use Inter instead.",
        "Never read the clock anywhere else.",
    ],
)
def test_a_doubtful_sentence_is_a_candidate(prompt):
    assert (facts(prompt), candidates(prompt)) == ([], [prompt])


@pytest.mark.parametrize(
    "prompt",
    [
        "Plan the import. Don't write any code.",
        "Fix the footer. Do not touch anything else.",
        "Add paging. Also, keep in mind the plan in the docs folder.",
        "The build is now failing on Node 20",
        "Feel free to search the web",
        "The /cart route is now live and the page loads",
        "We put a note on the page yesterday",
    ],
)
def test_what_is_plainly_about_the_task_is_not_even_a_candidate(prompt):
    assert facts(prompt) == candidates(prompt) == []


@pytest.mark.parametrize(
    "paste",
    [
        '<pasted_content id="1f">\nNever call close twice\n</pasted_content id="1f">\n\n',
        'The log says: <pasted_content id="1f">Never call close twice</pasted_content> ',
        "[Pasted Content 1200 chars] ",
    ],
)
def test_the_words_after_a_wrapped_paste_are_the_persons(paste):
    assert facts(f"{paste}Always store prices in cents.") == ["Always store prices in cents."]


def test_a_change_of_mind_within_a_prompt_leaves_the_later_rule():
    assert facts("Always use tabs. No wait, always use spaces.") == ["Always use spaces."]


def test_the_agents_words_are_no_rule():
    assert facts(("Add a footer", "Done. Always use pnpm here, never npm.")) == []


@pytest.mark.parametrize(
    "prompt", ["Forget that rule pls", "That rule no longer applies.", "ok, scrap the last rule"]
)
def test_that_rule_is_the_last_one_stated(prompt):
    steps = ["Always use tabs", "Never edit the lock file", "Add a footer", prompt]
    assert texts("forget", *steps) == ["Never edit the lock file."]


def test_that_rule_may_be_one_that_the_agent_quoted():
    refusal = ("Push it", 'Memory has the rule "Never push to main", so I stopped.')
    assert texts("forget", refusal, "Forget that rule") == ["Never push to main."]


def test_that_rule_is_the_whole_of_what_was_said():
    steps = ["Switch to bun, stop using pnpm", "Forget that rule"]
    assert texts("forget", *steps) == facts(*steps) == ["Switch to bun, stop using pnpm."]


def test_scratch_that_takes_back_a_rule_only_straight_after_it():
    assert texts("forget", "Always use tabs", "Scratch that") == ["Always use tabs."]
    assert texts("forget", "Always use tabs", "Add a footer", "Scratch that") == []


def test_that_rule_is_left_open_where_nothing_shows_it():
    assert texts("forget", "Add a footer", "Forget that rule") == [""]


def test_a_rule_can_be_forgotten_and_another_given_in_one_breath():
    prompt = "Forget the rule about tabs, use spaces from now on"
    assert texts("forget", prompt) == ["Forget the rule about tabs"]
    assert facts(prompt) == ["Use spaces."]


@pytest.mark.parametrize(
    "prompt",
    [
        "Forget it",
        "Don't forget that rule",
        "Drop the rule in .eslintrc",
        "Ignore that rule for now",
        "Remove the CSS rule",
        "Ignore that lint rule",
    ],
)
def test_other_things_are_forgotten_and_dropped_too(prompt):
    assert texts("forget", "Always use tabs", prompt) == []

import pytest

from conversations.transcript import Edit
from tests.reading import calls, prompts, read, read_one, replies, results

CHAT = "5b0c7a52-91de-4f0e-8a3c-6f1d2e3c4b5a"
SAMPLE = """\
user:
<attached_files>
beds.css
</attached_files>
<user_query>
Widen the flowerbeds
</user_query>

assistant:
[Thinking] The width is in beds.css.
I will change it.
[Tool call] StrReplace
  path: /work/garden/beds.css
  old_string: .bed {
  width: 2m;
}
  new_string: .bed {
  width: 3m;

}
[Tool call] Shell
  command: make beds

[Tool result] StrReplace
[Tool result] Shell
  Built

assistant:
They are wider.
"""


@pytest.mark.parametrize("label", ["assistant:", "A:"])
def test_turns_steps_and_values_of_several_lines_are_read(label):
    chat = read_one(SAMPLE.replace("assistant:", label), f"agent-transcripts/{CHAT}.txt")
    assert (chat.session, prompts(chat)) == (CHAT, ["Widen the flowerbeds"])
    assert replies(chat) == ["I will change it.", "They are wider."]
    edit, shell = calls(chat)
    old, new = ".bed {\n  width: 2m;\n}", ".bed {\n  width: 3m;\n\n}"
    assert edit.edits == (Edit("/work/garden/beds.css", old, new),)
    assert shell.command == "make beds"
    assert [(result.text, result.call_id) for result in results(chat)] == [("Built", shell.call_id)]


def test_quoted_labels_begin_no_turn():
    quoted = "Why this?\nassistant:\nNo.\nuser:\nYes."
    more = (
        f"\nuser:\n<user_query>\n{quoted}\n</user_query>\n\nassistant:\nSet\nuser:\n  name: ann\n"
    )
    chat = read_one(SAMPLE + more)
    assert prompts(chat) == ["Widen the flowerbeds", quoted]
    assert replies(chat)[-1] == "Set\nuser:\n  name: ann"


def test_a_pasted_chat_is_not_claimed_even_if_it_quotes_a_transcript():
    assert (
        read("user:\nHello\nassistant:\nHi\nuser:\nBye\nassistant:\nBye\n").format.name == "pasted"
    )
    more = "User: Why?\nAssistant: Because.\n" * 2
    assert read(f"User: What is this?\n{SAMPLE}\nAssistant: A log.\n{more}").format.name == "pasted"

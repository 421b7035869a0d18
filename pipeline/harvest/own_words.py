"""Extract the sentences that a person typed themselves, leaving out what they pasted or quoted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import islice, takewhile

from conversations.cuts.injection import without_injected
from conversations.cuts.marker import OPENING
from conversations.detect.cues import LIST_ITEM, ONE_OFF, clause_bounds
from conversations.detect.failures import errors_in
from conversations.detect.prose import is_pasted, masked, outside_code, sentences
from conversations.formats.injected import CLAUDE_CODE, with_pastes_fenced, without_reminders
from pipeline.harvest.cues import after, cues_in

_own_words = cues_in("own_words")
_ATTRIBUTION = _own_words("attribution")
_TEMPLATE = _own_words("template")
_ASKING = _own_words("asking")
ASIDE = _own_words("aside")
DOUBT = _own_words("doubt")
HEARSAY = _own_words("hearsay")
INSULT = _own_words("insult")
_OWN_LEAD = _own_words("own_lead")
_LIST_HEADING = cues_in("rules")("list_heading")

_LONGEST_LINE = 2_000
_LONGEST_SENTENCE = 500
_MOST_CLAUSES = 12
_MOST_PARTS = 60
_SHORTEST_SPEC = 600
_PASSAGE_WORDS = 15
# People rarely type more than this. In a longer prompt, only the first and last paragraphs count as
# their own.
_MOST_TYPED = 2_000
_LONGEST_OPENING = 700
# A line this long that stops in mid-sentence was wrapped by a terminal.
_WRAPPED = 70
_COMMAND = re.compile(r"!|/[\w:-]+(?:\s|$)|<command-|---\n")
_ENCLOSED = re.compile(r'""".*?(?:"""|\Z)|^<([a-z][\w-]*)[^>\n]*>.*?(?:</\1>|\Z)', re.S | re.M)
# What a client shows in place of a paste or an image.
_PLACEHOLDER = re.compile(r"\[(?:Pasted|Image) [^\]\n]{1,40}\] ?")
_QUOTED_LINES = re.compile(r'(?:^|(?<=: ))["“][^"”]{1,4000}["”]', re.MULTILINE)
_RAISED = re.compile(r"[a-z]Warning: ")
_HEADING = re.compile(r"#{1,6} \S|\*\*[^*]{1,60}\*\*:?$|={3,}|-{3,}")
_COLON = re.compile(r"[:：](?:\s|$)|：")
_ENCLOSING = ("```", "~~~", ">", '"', "“")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|vs|etc|cf)\.(?= [a-z`_])")
# Starts a clause in brackets, or a rule that follows its reason.
_INNER_CLAUSE = re.compile(r" \(| so (?=never|always|don|do not)")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    # Its context calls it a rule, such as the heading of its list.
    is_declared: bool = False
    # An item of a list in a long prompt, which is likely to be the task's requirements.
    is_in_spec: bool = False

    @property
    def is_question(self) -> bool:
        asks = _ASKING.match(after(ASIDE, self.text))
        return bool(asks) or self.text.rstrip(" !.)").endswith(("?", "？", "؟"))

    def tails(self) -> Iterator[tuple[str, str]]:
        """Yield (lead, tail) for each clause.

        `lead` is the text before the clause. `tail` runs from the clause to the end of the
        sentence, without opening filler such as "ok" or "by the way".
        """
        starts = [start for start, _ in clause_bounds(masked(self.text))][:_MOST_CLAUSES]
        within = [found.end() for found in _INNER_CLAUSE.finditer(self.text)][:_MOST_CLAUSES]
        for start in sorted({*starts, *within}):
            tail = self.text[start:].strip()
            if self.text[:start].endswith(" ("):
                tail = tail.partition(")")[0]
            if tail := after(ASIDE, tail):
                yield self.text[:start], tail


@lru_cache(maxsize=64)
def own_sentences(prompt: str) -> tuple[Sentence, ...]:
    text = _PLACEHOLDER.sub("", with_pastes_fenced(without_reminders(without_injected(prompt))))
    if _COMMAND.match(text) or text.startswith(CLAUDE_CODE):
        return ()
    # A single line starting with "#" is how people add to Claude Code's memory.
    text = text if "\n" in text else text.removeprefix("#").lstrip()
    text = _QUOTED_LINES.sub(_unless_short, _ENCLOSED.sub("", _before_a_paste(text)))
    lines = takewhile(lambda line: not _HEADING.match(line), outside_code(text).split("\n"))
    parts = re.split(r"\n[ \t]*\n", "\n".join(lines).strip())
    # A client may put a title, or the person's own words, before its stock prompt.
    parts = list(takewhile(_is_no_template, filter(None, map(str.strip, parts))))
    del parts[_MOST_PARTS:-1]
    paragraphs = list(filter(None, map(_before_pasted_lines, parts)))
    if sum(map(len, paragraphs)) > _MOST_TYPED:
        ends = dict.fromkeys([paragraphs[0], paragraphs[-1]])
        paragraphs = [each for each in ends if len(each) <= _LONGEST_OPENING]
    return tuple(_sentences("\n".join(paragraphs)))


def passage_around(said: Sequence[Sentence], index: int) -> str:
    """Return a checksum of the words that follow or precede a sentence, or "" if they are few.

    People repeat a rule in new words. A long passage that returns word for word in another chat
    comes from a client's button, a saved command or a script.
    """
    before, following = (
        " ".join(each.text for each in side).split() for side in (said[:index], said[index + 1 :])
    )
    words = [*following, *reversed(before)][:_PASSAGE_WORDS]
    if len(words) < _PASSAGE_WORDS:
        return ""
    return sha256(" ".join(words).encode(errors="replace")).hexdigest()[:12]


def _split(line: str) -> list[str]:
    """Split a line into sentences, but never inside code or a quotation."""
    hidden = _ABBREVIATION.sub(lambda found: "_" * len(found[0]), masked(line))
    found, end = [], 0
    for sentence in sentences(hidden):
        start = hidden.index(sentence, end)
        end = start + len(sentence)
        found.append(line[start:end].strip())
    return found


def _unwrapped(text: str) -> list[str]:
    """Return the text's lines, joining those that a terminal wrapped."""
    lines: list[str] = []
    last = ""
    for line in text.split("\n"):
        runs_on = len(last) >= _WRAPPED and not last.endswith((".", "!", "?", ":", "|"))
        last = line.strip()
        if runs_on and last[:1].islower() and len(lines[-1]) < _LONGEST_LINE:
            lines[-1] += f" {last}"
        else:
            lines.append(last)
    return lines


def _is_no_template(paragraph: str) -> bool:
    return not _TEMPLATE.match(paragraph[:200])


def _unless_short(quotation: re.Match[str]) -> str:
    return "" if "\n" in quotation[0] or len(quotation[0]) > 200 else quotation[0]


def _before_a_paste(text: str) -> str:
    """Cut the text after a lead-in such as "Copilot said:", unless a fence or quote follows.

    Without one, we cannot tell where the pasted text ends.
    """
    for colon in islice(_COLON.finditer(text), _MOST_PARTS):
        lead = re.split(r"[.!?]\s|\n", text[max(0, colon.start() - 100) : colon.start()])[-1]
        if not _ATTRIBUTION.search(masked(lead)) or _OWN_LEAD.search(f"{lead}:"):
            continue
        if not text[colon.end() : colon.end() + 100].lstrip().startswith(_ENCLOSING):
            return text[: colon.end()]
    return text


def _before_pasted_lines(paragraph: str) -> str:
    """Return a paragraph up to its first pasted line. All later lines count as pasted too."""
    lines = (line[:_LONGEST_LINE] for line in paragraph.split("\n")[:_MOST_PARTS])
    own = takewhile(lambda line: not _is_output(line), (x for x in lines if OPENING not in x))
    return "\n".join(own).strip()


def _is_output(line: str) -> bool:
    is_error = any(line.strip() == error for error in errors_in(line)) or _RAISED.search(line)
    return is_pasted(line[:_LONGEST_SENTENCE]) or bool(is_error and not line[:1].islower())


def _sentences(text: str) -> Iterator[Sentence]:
    in_rules = False
    for line in _unwrapped(text):
        item = LIST_ITEM.match(line)
        for sentence in _split(line[item.end() :] if item else line):
            if len(sentence) <= _LONGEST_SENTENCE:
                is_rule = in_rules and item is not None
                is_in_spec = item is not None and not in_rules and len(text) > _SHORTEST_SPEC
                yield Sentence(sentence.replace("**", ""), is_rule, is_in_spec)
        if not item:
            announces = line.endswith((":", "：")) and _LIST_HEADING.search(line)
            in_rules = bool(announces) and not ONE_OFF.search(line)

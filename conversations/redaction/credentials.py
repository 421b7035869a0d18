"""Secrets that are known by their place: after a telling name, in a URL, in a command."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase, ascii_uppercase

from conversations.redaction.keys import SECRET

# The last word of a telling name. It is sought in lower case, which is many times faster.
_WORD = re.compile(
    r"pass(?:word|wd|phrase)?|pwd?|secret(?!.?key)|token|credentials?|auth|pat(?!h)|salt"
    r"|key(?:-data|_base)?"
)
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
# These words tell nothing unless this stands before them.
_ALONE = re.compile(r"(?:^|[^A-Za-z]|\\n)\Z")
_BEFORE = {
    **dict.fromkeys(["pass", "pw", "auth", "pat", "salt"], _ALONE),
    "pwd": re.compile(r"[_;]\Z"),
    "key": re.compile(
        r"(?:api|access|secret|private|account|auth|app|client|encryption|signing|master|role"
        r"|licen[cs]e|service|admin|subscription)[_ -]?\Z|(?-i:[A-Z]_)\Z",
        re.I,
    ),
}
# What may stand between a name and its value: in code, JSON, YAML, Markdown, XML and speech.
_GIVES = re.compile(
    r"(?:\\?[\"'`]\]?|\*\*)?[ \t]{0,20}+(?:: ?(?:str|string) ?=|:=|=>|[:=](?![:=]))(?:\*\*)?"
    r"[ \t]{0,20}+|[\"'], ?(?=[\"'])| is:? |>(?=[^\s<]{1,200}+</)| (?:\|\|?|\?\?) "
    r"|(?:\n|\\n) {1,40}+value: | (?!-)"
)
_OPTION = re.compile(r"(?<![\w-])--[a-z-]*+\Z")
_GIVEN = re.compile(
    r"(?P<quote>\\?[\"'`])(?P<quoted>(?:[^\n\"'`\\]|\\[^\n\"']|(?!)){1,4096}+)(?P=quote)"
    r"|\\?[\"'`]?(?P<bare>[^\s\"'`\\,;<>]++)"
)
# A value is judged by its beginning. Else a long line of names would be read once for each.
_JUDGED = 300
_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"(://[^\s:/@\"'<>\[]{0,100}+:)([^\s/\"'<>]{1,300})(?=@[\w\[$])",
        r"(://)([A-Za-z0-9_-]{30,300}+)(?=@)",
        r"((?:Bearer|bearer|Basic|Token) )(?=[\w.+/~=-]{0,40}\d)([\w.+/~=-]{16,}+)",
        r"([Aa]uthorization\\?[\"']?: ?\\?[\"']?Basic )([A-Za-z0-9+/]{8,}+=*+)",
        r"([?&](?:key|sig|[\w-]{0,10}[Ss]ignature)=)([\w%+/=-]{20,}+)",
        r"(curl [^\n]{0,200}?(?:-u|--user) [\"']?[^\s:]{1,100}+:)([^\s\"']{3,}+)",
        r"(m(?:ysql|ysqldump|ariadb) [^\n]{0,100}?(?<= )-p[\"']?)([^\s\"']{3,}+)",
        r"(sshpass -p ?[\"']?|redis-cli [^\n]{0,100}?(?<= )-a [\"']?)([^\s\"']{3,}+)",
        r"((?:docker|podman|az) login [^\n]{0,100}?(?<= )-p [\"']?)([^\s\"']{3,}+)",
        r"((?:IDENTIFIED BY|PASSWORD) ')([^'\n]{3,200}+)(?=')",
        r"(login \S{1,100}+\s{1,10}+password )(?=\S{0,40}\d)(\S{6,}+)",
        r"((?:session|session_?id|SESS(?:ION)?ID|\.sid)=)(?=[a-zA-Z%]{0,40}\d)([\w%.+/=]{26,}+)",
    )
]
_STAND_IN = re.compile(
    r"^[$%<{\[(*…]|\$[{(]|\{\w*\}|\.\.\.|\*\*\*|xxxx|^your|[_-]here$|example|placeholder|redacted"
    r"|change[_-]?(?:me|this)|^(?:pass(?:word|wd)?|pwd|secret|token|string|none|null|true|false"
    r"|undefined|required|optional)$",
    re.I,
)
_PATH = re.compile(r"(?:~|\.{1,2})/|/[a-z_.-]{2,}+/|/Users/|[A-Za-z]:\\|[a-z]++://")
_CODE = re.compile(
    r"[!&*(]*+[A-Za-z_][\w.?!:-]*[(\[{]|[A-Za-z_]\w*+(?:\??\.[A-Za-z_]\w*+|(?!))++!?$"
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++\d{0,3}+|[A-Z]++\d{0,3}+(?![a-z])|[_.:/ -]|(?!))++")
_RUN = re.compile(r"[A-Z]?[a-z]++|[A-Z]++|\d++")
# Commits and UUIDs are spoken of in the same way.
_SPOKEN = re.compile(r"(?![0-9a-f-]{36})[\w+/-]{24,}+=*+")
_UNLIKE_A_WORD = re.compile(r"(?=\D*+\d)(?=[^A-Za-z]*+[A-Za-z]).{8}")
_MOST_REPEATED = 50
_VOWEL = re.compile("[aeiouy]", re.I)
_VERSION = re.compile(r"[~^>=<v]*+\d++(?:\.[\dx]++|(?!))++")


@dataclass(frozen=True, slots=True)
class _Name:
    word: str
    # The text that leads up to the word, and that between it and the value.
    before: str
    gives: str

    @property
    def is_telling(self) -> bool:
        needed = _BEFORE.get(self.word.lower()[:3] if self.is_key else self.word.lower())
        is_test_result = self.word == "PASS" and self.gives == ": "
        if is_test_result or (needed and not needed.search(self.before)):
            return False
        return self.gives != " " or _OPTION.search(self.before) is not None

    @property
    def is_key(self) -> bool:
        return self.word.lower().startswith("key")

    @property
    def is_password(self) -> bool:
        return self.word.lower().startswith(("pass", "pw"))

    @property
    def is_setting(self) -> bool:
        """As in an environment file, where a value needs no quotes."""
        return self.word.isupper() and self.gives == "="


def without_credentials(text: str) -> str:
    text, taken = _taken_from(text)
    return without_repeats(text, taken)


def credentials_in(text: str) -> list[str]:
    """Those that can be known where they are repeated without their name."""
    return _taken_from(text)[1]


def without_repeats(text: str, secrets: Iterable[str]) -> str:
    # The longest first, as one may begin with another.
    for secret in sorted((each for each in secrets if each in text), key=len, reverse=True):
        text = text.replace(secret, SECRET)
    return text


def _taken_from(text: str) -> tuple[str, list[str]]:
    """What is left, and those of its secrets that are no mere words."""
    taken: list[str] = []
    for place in _PLACES:
        text = place.sub(partial(_without_second_group, taken), text)
    parts, done = [], 0
    for word in _WORD.finditer(text.translate(_LOWER)):
        if word.start() >= done and (secret := _secret_after(text, *word.span())):
            parts += [text[done : secret[0]], SECRET]
            taken.append(text[slice(*secret)])
            done = secret[1]
    distinct = [each for each in dict.fromkeys(taken) if _UNLIKE_A_WORD.match(each)]
    return "".join([*parts, text[done:]]), distinct[:_MOST_REPEATED]


def _without_second_group(taken: list[str], found: re.Match[str]) -> str:
    if _STAND_IN.search(found[2]):
        return found[0]
    taken.append(found[2])
    return found[1] + SECRET


def _secret_after(text: str, start: int, end: int) -> tuple[int, int] | None:
    if (gives := _GIVES.match(text, end)) is None:
        return None
    if (given := _GIVEN.match(text, gives.end(), gives.end() + _JUDGED)) is None:
        return None
    name = _Name(text[start:end], text[max(0, start - 24) : start], gives[0])
    value = given["quoted"] or _trimmed(given["bare"])
    if not _is_secret(value, name, is_quoted=bool(given["quoted"])):
        return None
    start = max(given.start("quoted"), given.start("bare"))
    if len(given[0]) == _JUDGED and (whole := _GIVEN.match(text, gives.end())):
        return start, max(whole.end("quoted"), whole.end("bare"))
    return start, start + len(value)


def _trimmed(value: str) -> str:
    """Without the next parameter of a URL, or what closes the sentence or call around it."""
    value = re.split(r"&\w+=", value, maxsplit=1)[0]
    return value if SECRET in value else value.rstrip(".:)]}")


def _is_secret(value: str, name: _Name, is_quoted: bool) -> bool:
    if len(value) < 4 or SECRET in value or _PATH.match(value) or _VERSION.match(value):
        return False
    is_dense = _is_dense(value)
    if not is_dense and (_STAND_IN.search(value) or (not is_quoted and _CODE.match(value))):
        return False
    if "," in name.gives and not (name.word.isupper() or is_dense):  # just a list of strings
        return False
    if not name.is_telling:  # as in "use this key", where the value itself must convince
        is_spoken = name.gives in (" ", " is ") and _SPOKEN.fullmatch(value)
        return bool(is_spoken) and is_dense
    if name.is_password:
        # After a colon, anything but one plain word could be the label of a form's field.
        is_marked = is_quoted or (name.word == "PASSWORD" and name.gives == ": ")
        is_given = (is_quoted and "=" in name.gives) or (is_marked and _is_one_word(value))
        return _is_password(
            value, is_literal=name.is_setting or (is_given and "," not in name.gives)
        )
    if " " in value or not value.isascii() or not any(map(str.isalpha, value)):
        return False
    says_secret = "secret" in (name.before[-7:] * name.is_key + name.word).lower()
    if says_secret and (name.is_setting or is_quoted) and len(value) >= 8:
        return not re.fullmatch(r"[A-Z_]+", value)
    return len(value) >= 12 and (is_dense or not _WORDS.fullmatch(value))


def _is_password(value: str, is_literal: bool) -> bool:
    """Where code or a label could stand too, plain words are taken for that."""
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value):
        return False
    if is_literal:
        return True
    if len(value) < 6 or " " in value or not re.search(r"[A-Za-z0-9]{2}", value):
        return False
    return bool(re.search(r"[0-9!@#$%^&*+]", value)) or _is_dense(value)


def _is_one_word(value: str) -> bool:
    return value.isascii() and value.isalpha() and value.islower()


def _is_dense(value: str) -> bool:
    """Split as a name would be, random text falls into short pieces, many without a vowel."""
    for stretch in re.findall(r"[A-Za-z0-9]{14,}+", value):
        runs = _RUN.findall(stretch)
        unspeakable = sum(not _VOWEL.search(run) for run in runs)
        if len(stretch) < 3 * len(runs) or unspeakable >= max(3, len(runs) / 3):
            return True
    return False

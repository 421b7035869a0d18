"""Secrets that are known by their place: after a telling name, in a URL, in a command."""

import re

from conversations.redaction.keys import SECRET, START

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])(?!(?-i:PASS: ))(?:pass|pw)|(?<=[_;])pwd"
_KEY = (
    r"secret|token|credentials?|(?<![a-z])(?:auth|pat|salt)|secret_key_base|(?:api|access|secret"
    r"|private|account|auth|app|client|encryption|signing|master|licen[cs]e|role|service|admin"
    r"|subscription)[_ -]?key(?:-data)?|(?-i:_KEY)"
)
_NAME = rf"(?:(?P<password>{_PASSWORD})|{_KEY})"
_BARE = r"[^\s\"'`\\,;<>]"
_VALUE = (
    r"(?:(?P<quote>\\?[\"'`])(?P<quoted>(?:[^\n\"'`\\]|\\[^\n\"']){1,4096}+)(?P=quote)"
    rf"|\\?[\"'`]?(?P<bare>{_BARE}++))"
)
# What may stand between a name and its value: in code, JSON, YAML, Markdown and speech.
_GIVES = (
    r"(?:\\?[\"'`]\]?|\*\*)?[ \t]{0,20}+(?:: ?(?:str|string) ?=|:=|=>|[:=](?![:=]))(?:\*\*)?"
    r"[ \t]{0,20}+|[\"'], ?(?=[\"'])| is:? |>(?=[^\s<]{1,200}+</)"
)
# Only the name is consumed, since what follows a name may hold the next one.
_NAMED = re.compile(rf"{_NAME}(?P<gives>{_GIVES})", re.I)
_OPTION = re.compile(rf"(?<![\w-])--[a-z-]{{0,20}}?{_NAME}(?P<gives> )(?!-)", re.I)
_GIVEN = re.compile(_VALUE)
_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"(://[^\s:/@\"'<>\[]{0,100}+:)([^\s/\"'<>]{1,300})(?=@[\w\[$])",
        r"(://)([A-Za-z0-9_-]{30,300}+)(?=@)",
        rf"({START}(?:[Bb]earer|Basic|Token|token) )(?=[\w.+/~=-]{{0,40}}\d)([\w.+/~=-]{{16,}}+)",
        r"([Aa]uthorization\\?[\"']?: ?\\?[\"']?Basic )([A-Za-z0-9+/]{8,}+=*+)",
        r"([?&](?:key|sig|[\w-]{0,10}[Ss]ignature)=)([\w%+/=-]{20,}+)",
        r"(\bcurl [^\n]{0,200}?(?:-u|--user) [\"']?[^\s:]{1,100}+:)([^\s\"']{3,}+)",
        r"(\b(?:mysql|mysqldump|mariadb) [^\n]{0,100}?(?<= )-p[\"']?)([^\s\"']{3,}+)",
        r"(\bsshpass -p ?[\"']?|\bredis-cli [^\n]{0,100}?(?<= )-a [\"']?)([^\s\"']{3,}+)",
        r"((?:IDENTIFIED BY|PASSWORD) ')([^'\n]{3,200}+)(?=')",
        r"(\blogin \S{1,100}+\s{1,10}+password )(?=\S{0,40}\d)(\S{6,}+)",
        r"((?i:session_?(?:id)?|\bsid)=)(?=[a-zA-Z%]{0,40}\d)([\w%.+/=]{26,}+)",
    )
]
_STAND_IN = re.compile(
    r"^[$%<{\[(*…]|\$[{(]|\{\w*\}|\.\.\.|\*\*\*|xxxx|^your|[_-]here$|example|placeholder|redacted"
    r"|change[_-]?(?:me|this)|^(?:pass(?:word|wd)?|pwd|secret|token|string|none|null|true|false"
    r"|undefined|required|optional)$",
    re.I,
)
_PATH = re.compile(r"(?:~|\.{1,2})/|/[a-z_.-]++/|/Users/|[A-Za-z]:\\|[a-z]++://")
_CODE = re.compile(r"[!&*(]*+[A-Za-z_][\w.?!:-]*[(\[{]|[A-Za-z_]\w*+(?:\??\.[A-Za-z_]\w*+)++!?$")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++\d{0,3}+|[A-Z]++\d{0,3}+(?![a-z])|[_.:/ -])++")
_RUN = re.compile(r"[A-Z]?[a-z]++|[A-Z]++|\d++")
_VERSION = re.compile(r"[~^>=<v]*+\d++(?:\.[\dx]++)++")


def without_credentials(text: str) -> str:
    for place in _PLACES:
        text = place.sub(_without_second_group, text)
    return _without_values(_OPTION, _without_values(_NAMED, text))


def _without_second_group(found: re.Match[str]) -> str:
    return found[0] if _STAND_IN.search(found[2]) else found[1] + SECRET


def _without_values(names: re.Pattern[str], text: str) -> str:
    parts, done = [], 0
    for name in names.finditer(text):
        # The bound keeps a long line that is full of names from being read once for each.
        given = _GIVEN.match(text, name.end(), name.end() + 300) if name.start() >= done else None
        if given is None:
            continue
        group = "quoted" if given["quoted"] else "bare"
        value = given[group] if given["quoted"] else _trimmed(given[group])
        if _is_secret(value, name, is_quoted=group == "quoted"):
            start = given.start(group)
            parts += [text[done:start], SECRET]
            done = start + len(value)
            if given.end() == name.end() + 300 and (whole := _GIVEN.match(text, name.end())):
                done = max(done, whole.end("quoted"), whole.end("bare"))
    return "".join([*parts, text[done:]])


def _trimmed(value: str) -> str:
    """Without the next parameter of a URL, or what closes the sentence or call around it."""
    value = re.split(r"&\w+=", value, maxsplit=1)[0]
    return value if SECRET in value else value.rstrip(".:)]}")


def _is_secret(value: str, name: re.Match[str], is_quoted: bool) -> bool:
    if len(value) < 4 or SECRET in value or _PATH.match(value) or _VERSION.match(value):
        return False
    if _STAND_IN.search(value) and not _is_dense(value):
        return False
    if not is_quoted and _CODE.match(value) and not _is_dense(value):
        return False
    is_setting = name[0].isupper() and name["gives"] == "="
    if name["password"]:
        return _is_password(value, is_literal=is_setting or (is_quoted and "=" in name["gives"]))
    if " " in value or not value.isascii():
        return False
    is_literal = is_setting or is_quoted
    if is_literal and "secret" in name[0].lower() and len(value) >= 8:
        return not re.fullmatch(r"[A-Z_]+", value)
    return len(value) >= 12 and not value.isdigit() and (_is_dense(value) or not _is_words(value))


def _is_password(value: str, is_literal: bool) -> bool:
    """Where code or a label could stand too, plain words are taken for that."""
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value):
        return False
    if is_literal:
        return True
    if len(value) < 6 or " " in value or not re.search(r"[A-Za-z0-9]{2}", value):
        return False
    return bool(re.search(r"[0-9!@#$%^&*+]", value)) or _is_dense(value)


def _is_words(value: str) -> bool:
    return _WORDS.fullmatch(value) is not None


def _is_dense(value: str) -> bool:
    """Random text changes between letters, capitals and digits far more often than names do."""
    return any(
        len(stretch) < 3 * len(_RUN.findall(stretch))
        for stretch in re.findall(r"[A-Za-z0-9]{14,}+", value)
    )

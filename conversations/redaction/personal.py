"""What names a person: e-mail addresses and home folders."""

import re

ADDRESS = "[e-mail]"

# Any ending would do for an address, but `matrix@layer.weight` is code.
_ENDINGS = (
    "[a-z]{2}|com|org|net|edu|gov|mil|int|info|biz|name|pro|dev|app|xyz|tech|cloud|email|online"
    "|site|team|work|studio|agency|digital|software|systems|solutions|company|group|design|store"
    "|shop|live|life|world|space|network|health|school|academy|one|top|example|test|local|internal"
)
_ADDRESS = re.compile(
    r"(?<![\w.+%-])(?P<escape>(?<=\\)[nrt])?(?P<local>[\w.+%-]{1,100}+)@(?!\dx\.|self\.)"
    rf"(?:[^\W_][\w-]{{0,62}}+\.){{1,8}}(?:{_ENDINGS})(?![A-Za-z0-9_(-]|\.[a-z]|:[\w~/])",
    re.I,
)
_SLASH = r"(?:\\{1,4}+|/)"
_NAME = r"[^\W\d][\w@-]*+(?:\.[\w-]++|(?!))*+"
_HOME = re.compile(
    r"(?=/|[A-Za-z][:%])(?:(?<![\w.~/\\\])}-])|(?<=\\[nrt])|(?<=file://)|(?<=[0-9]m)|(?<=\s-[ILv])|(?<=\s[ab]))"
    rf"(?:(?:/var|/usr|/export)?/home/{_NAME}|/Users/(?!Shared\b){_NAME}"
    rf"|(?:/?[A-Za-z](?::|%3[Aa])|(?:/mnt|/cygdrive)?/[a-z])?(?<=[\w:]){_SLASH}[Uu]sers{_SLASH}"
    rf"(?!Public\b){_NAME}(?:(?: {_NAME}){{1,2}}(?=\\))?)"
)
_WSL_HOME = re.compile(
    rf"[/\\]{{0,4}}+wsl(?:\.localhost|\$){_SLASH}[\w.-]{{1,40}}+{_SLASH}home{_SLASH}{_NAME}"
)
# Clients name their folder for a project after its path, with dashes for slashes.
_FLAT_HOME = re.compile(r"(?<=[/\\])(?:[A-Za-z]-)?-?(?<=-)(?:home|Users)-\w++(?=-)")


def without_addresses(text: str) -> str:
    return _ADDRESS.sub(_without_address, text) if "@" in text else text


def _without_address(found: re.Match[str]) -> str:
    is_remote = found["local"] == "git" or found.string.endswith("://", 0, found.start())
    return found[0] if is_remote else (found["escape"] or "") + ADDRESS


def without_homes(text: str) -> str:
    if not any(word in text for word in ("home", "Users", "users")):
        return text
    text = _WSL_HOME.sub("~", text) if "wsl" in text else text
    return _FLAT_HOME.sub("~", _HOME.sub("~", text))

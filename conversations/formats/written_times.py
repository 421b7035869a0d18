"""Find the times that clients write for people to read, in headings and in file names.

A time that names no zone is returned without one. The importer takes it for local time.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from conversations.formats.identity import path_parts

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_HALF = r"(?:[\s-]?(?P<half>[AP])\.?M\b\.?)?"
_IN_TEXT = re.compile(
    r"(?<!\d)(?P<first>\d{1,4})(?P<mark>[-/.]) ?(?P<middle>\d\d?)[-/.] ?(?P<last>\d{1,4})\.?"
    r"(?:T|,? (?:at )?)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:\.\d+)?)?"
    rf"{_HALF}(?P<rest>[^\n]{{0,60}})",
    re.I,
)
_IN_NAME = re.compile(
    r"(?<![\da-z])(?:(?P<year>20\d\d)(?P<mark>[-_.]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
    # Cline's "aug-27-2025".
    rf"|(?P<name>{'|'.join(MONTHS)})-(?P<named_day>\d\d?)-(?P<named_year>20\d\d))"
    r"(?:[-_ T](?P<hour>\d\d?(?=[-_.:])|\d\d)[-_.:]?(?P<minute>\d\d)(?:[-_.:]?(?P<second>\d\d))?"
    rf"{_HALF}(?P<rest>Z?))?(?![\da-z])",
    re.I,
)
_OFFSET = re.compile(r"(?:^ ?|UTC|GMT)([-+])(\d\d?)(?::?(\d\d))?")
# The only abbreviations that JavaScript writes in American and British English, by their hours.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"AKST": -9, "AKDT": -8, "HST": -10}


def time_in(text: str) -> datetime | None:
    """Return the first date and time in a text, such as "8/26/2025 at 23:36:50 EDT"."""
    found = _IN_TEXT.search(text)
    if found is None:
        return None
    first, middle, last = found["first"], found["middle"], found["last"]
    if len(first) == 4:
        return _time(int(first), int(middle), int(last), found)
    if _is_day_first(first, found["mark"], middle):
        return _time(int(last), int(middle), int(first), found)
    return _time(int(last), int(first), int(middle), found)


def time_in_name(path: str) -> datetime | None:
    """Return the date in a file's name. Without a time it is noon, the same day in most zones."""
    name = (path_parts(path) or [""])[-1]
    for found in _IN_NAME.finditer(name):
        if found["name"]:
            month = MONTHS.index(found["name"].lower()) + 1
            day = int(found["named_year"]), month, int(found["named_day"])
        else:
            day = int(found["year"]), int(found["month"]), int(found["day"])
        # What looks like a time may be a serial number.
        if time := _time(*day, found) or _time(*day, None):
            return time
    return None


def _is_day_first(first: str, mark: str, middle: str) -> bool:
    """Tell 3 December from 12 March. An American date has slashes and no leading zeros."""
    if max(int(first), int(middle)) > 12:
        return int(first) > 12
    return mark != "/" or first.startswith("0") or middle.startswith("0")


def _time(year: int, month: int, day: int, clock: re.Match[str] | None) -> datetime | None:
    """Return the time that `clock` shows on that day, or None if there is no such time."""
    if not 1990 < year < 3000:
        return None
    try:
        noon = datetime(year, month, day, 12)
        if clock is None or clock["hour"] is None:
            return noon
        hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
        if clock["half"]:
            hour = hour % 12 + (12 if clock["half"].upper() == "P" else 0)
        return noon.replace(hour=hour, minute=minute, second=second, tzinfo=_zone(clock["rest"]))
    except ValueError:
        return None


def _zone(text: str) -> tzinfo | None:
    if offset := _OFFSET.search(text):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    word = re.match(r" ?([A-Z]+)\b", text)
    hours = _ZONES.get(word[1]) if word else None
    return None if hours is None else timezone(timedelta(hours=hours))


def in_utc(time: datetime, zone: tzinfo | None) -> datetime:
    """Convert a time to UTC. One without a zone is in `zone`, or else in that of this process."""
    return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)

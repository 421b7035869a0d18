import pytest

from conversations.formats.written_times import time_in, time_in_name


def shown(time):
    return time and time.isoformat(" ")


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("(2025-06-01 10:24:10)", "2025-06-01 10:24:10"),
        ("(2025-06-01 10:24Z)", "2025-06-01 10:24:00+00:00"),
        ("(3/4/2025, 5:36:40\u202fPM)", "2025-03-04 17:36:40"),
        ("3/4/2025, 12:05:00 a.m. (America/Chicago, UTC-6:00)", "2025-03-04 00:05:00-06:00"),
        ("on 03/04/2025 at 21:37:07 GMT+5:30 from", "2025-04-03 21:37:07+05:30"),
        ("on 8/26/2025 at 23:36:50 EDT from", "2025-08-26 23:36:50-04:00"),
        ("on 26/8/2025 at 23:36:50 XYZ from", "2025-08-26 23:36:50"),
        ("3.4.2025, 08:00:00", "2025-04-03 08:00:00"),
        ("in ISO 8601 UTC format: 2025-09-01T07:00:01.250Z", "2025-09-01 07:00:01+00:00"),
        ("31/31/2025, 08:00:00", None),
        ("2025-06-01 10:24 GMT+99", None),
        ("version 1.2.3 10:24", None),
    ],
)
def test_a_written_time(text, time):
    assert shown(time_in(text)) == time


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("2025-10-03-tidy-up.md", "2025-10-03 12:00:00"),
        ("chats\\2025-10-03_18-30Z-tidy-up.md", "2025-10-03 18:30:00+00:00"),
        ("2025-10-03_1830_tidy.md", "2025-10-03 18:30:00"),
        ("2025-10-03-183005-tidy.txt", "2025-10-03 18:30:05"),
        ("chat 20251003.md", "2025-10-03 12:00:00"),
        ("2025-10-03-9876-crash.md", "2025-10-03 12:00:00"),
        ("cline_task_oct-3-2025_6-30-05-pm.md", "2025-10-03 18:30:05"),
        ("2025-10-03/chat.md", None),
        ("a20251003-4a5d.jsonl", None),
        ("2025-13-40.md", None),
    ],
)
def test_the_date_in_a_name(name, time):
    assert shown(time_in_name(name)) == time

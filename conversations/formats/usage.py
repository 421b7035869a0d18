"""Read the token counts that the vendors' APIs report, which clients copy into their files."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any
from zlib import crc32

from conversations.formats.jsontext import Json, as_dict, as_str
from conversations.transcript import Usage

# Far above any real request, and small enough for the database to add up.
_MOST_TOKENS = 10**9


def as_count(value: Any) -> int:
    """Return a number of tokens, or 0 for anything that cannot be one."""
    is_count = type(value) in (int, float) and 0 < value < _MOST_TOKENS and value % 1 == 0
    return int(value) if is_count else 0


def anthropic_usage(reply: Json, at: datetime | None, fallback_id: str = "") -> Usage | None:
    """Return the usage of a reply of Anthropic's Messages API, if it names a model."""
    model, counts = as_str(reply.get("model")), as_dict(reply.get("usage"))
    # Claude Code writes its own error messages as replies of "<synthetic>".
    if not model or model.startswith("<"):
        return None
    written = as_count(counts.get("cache_creation_input_tokens"))
    lives = as_dict(counts.get("cache_creation"))
    for_an_hour = min(written, as_count(lives.get("ephemeral_1h_input_tokens")))
    return Usage(
        as_str(reply.get("id")) or fallback_id,
        model,
        at,
        as_count(counts.get("input_tokens")),
        as_count(counts.get("cache_read_input_tokens")),
        written - for_an_hour,
        for_an_hour,
        as_count(counts.get("output_tokens")),
        is_fast=counts.get("speed") == "fast",
    )


def identified(usage: Usage, mark: object) -> Usage:
    """Give an id to a request that has none, or loses it in a fork.

    `mark` is something that every copy keeps, such as the reply's time or words.
    """
    checksum = crc32(str(mark).encode(errors="replace"))
    usage.request = f"{checksum:x}/{usage.context}/{usage.output}"
    return usage


def model_only(model: Any) -> Usage | None:
    """Return the usage of a reply of which only the model is recorded."""
    return Usage(model=model) if as_str(model) else None


def in_equal_shares(total: Usage, requests: int) -> Iterator[Usage]:
    """Split the sum of several requests into that many, which add up to it exactly.

    Stored as one request, the sum would be priced as a very long context.
    """
    for index in range(requests):
        yield replace(
            total,
            input=(total.input + index) // requests,
            cache_read=(total.cache_read + index) // requests,
            cache_write=(total.cache_write + index) // requests,
            output=(total.output + index) // requests,
        )

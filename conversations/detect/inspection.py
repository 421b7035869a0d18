"""What `aim inspect` reports. Programs rely on these keys: add, never rename."""

from conversations.detect import detect
from conversations.detect.failures import without_colour
from conversations.detect.finding import Finding, Fix
from conversations.formats import ParsedFile
from conversations.formats.jsontext import Json
from conversations.text import shortened
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Transcript
from conversations.usage.gauge import Gauge
from conversations.usage.spending import spending_in, usage_json

_EXCERPT = 300
_MOST_FILES = 20


def inspection(file: str, reading: ParsedFile, transcript: Transcript) -> Json:
    """Return the report on one conversation of a file."""
    timeline = Timeline(transcript.messages)
    blocks = [block for message in transcript.messages for block in message.blocks]
    prompts = [transcript.messages[exchange.start] for exchange in timeline.exchanges]
    is_first = transcript is reading.transcripts[0]
    gauge = Gauge.of(transcript.messages)
    return {
        "file": file,
        "format": reading.format.name,
        "title": transcript.title,
        "tokens": sum(message.tokens for message in transcript.messages[timeline.context_start :]),
        "usage": usage_json(gauge, gauge.context, spending_in(transcript)),
        "tool_calls": sum(block.kind is BlockKind.CALL and not block.in_prose for block in blocks),
        "warnings": transcript.warnings + (reading.warnings if is_first else []),
        "prompts": [{"text": prompt.typed, "line": prompt.line} for prompt in prompts],
        "spans": [_span(timeline, finding, gauge) for finding in detect(timeline)],
    }


def _span(timeline: Timeline, finding: Finding, gauge: Gauge) -> Json:
    blocks = ((timeline.messages[spot[0]], timeline.block(spot)) for spot in finding.plan.spots)
    weight = sum(gauge.weigh(m.role, block.tokens, block.extra_tokens) for m, block in blocks)
    within = range(len(timeline.exchanges))[finding.first_prompt : finding.last_prompt + 1]
    return {
        "kind": finding.kind,
        "confidence": finding.confidence,
        "found_by": finding.found_by,
        "first_prompt": finding.first_prompt,
        "last_prompt": finding.last_prompt,
        "kept_prompts": list(within) if finding.plan.masks else finding.kept_prompts(timeline),
        "tokens": timeline.tokens(finding.plan.spots),
        "real_tokens": gauge.real(weight),
        "topic": finding.topic,
        "reason": finding.reason,
        "standing_edits": list(finding.plan.files),
        "fix": fix_record(finding.fix),
    }


def fix_record(fix: Fix | None) -> Json | None:
    """Return a Eureka's evidence in short excerpts, as it is reported and stored."""
    if fix is None:
        return None
    files = [_excerpt(path) for path in fix.files[:_MOST_FILES]]
    return {"error": _excerpt(fix.error), "files": files, "check": _excerpt(fix.check)}


def _excerpt(text: str) -> str:
    text = without_colour(text).replace("\0", "").strip().encode(errors="replace").decode()
    return shortened(text, _EXCERPT)

"""What `aim inspect` reports. Programs rely on these keys: add, never rename."""

from conversations.detect import detect
from conversations.formats import Reading
from conversations.formats.jsontext import Json
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Transcript


def inspection(file: str, reading: Reading, transcript: Transcript) -> Json:
    timeline = Timeline(transcript.messages)
    blocks = [block for message in transcript.messages for block in message.blocks]
    prompts = [transcript.messages[exchange.start] for exchange in timeline.exchanges]
    is_first = transcript is reading.transcripts[0]
    return {
        "file": file,
        "format": reading.format.name,
        "title": transcript.title,
        "tokens": sum(message.tokens for message in transcript.messages[timeline.context_start :]),
        "tool_calls": sum(block.kind is BlockKind.CALL and not block.in_prose for block in blocks),
        "warnings": transcript.warnings + (reading.warnings if is_first else []),
        "prompts": [{"text": prompt.typed, "line": prompt.line} for prompt in prompts],
        "spans": [
            {
                "kind": finding.kind,
                "confidence": finding.confidence,
                "first_prompt": finding.first_prompt,
                "last_prompt": finding.last_prompt,
                "kept_prompts": finding.kept_prompts(timeline),
                "tokens": timeline.tokens(finding.plan.spots),
                "topic": finding.topic,
                "reason": finding.reason,
            }
            for finding in detect(timeline)
        ],
    }

"""Read fixtures the way an import does, checking the contract that every format keeps."""

import json
from dataclasses import replace
from io import BytesIO

from conversations.errors import Refusal
from conversations.formats import read_document
from conversations.formats.document import open_document
from conversations.transcript import BlockKind


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read(content, name="chat"):
    """The Reading of text, bytes, or a list or dict that is written as JSON."""
    if isinstance(content, list | dict):
        content = json.dumps(content, indent=1, ensure_ascii=False)
    data = content.encode() if isinstance(content, str) else content
    with open_document(BytesIO(data), name) as document:
        reading = read_document(document)
        for transcript in reading.transcripts:
            for message in transcript.messages:
                assert_reads_alone(reading.format, document.data, message)
    return reading


def read_one(content, name="chat"):
    (transcript,) = read(content, name).transcripts
    return transcript


def assert_reads_alone(format, data, message):
    again = format.read_record(data[message.start : message.end])[message.part]

    def comparable(blocks):
        return [replace(b, call_id="", typed=b.typed if message.is_prompt else "") for b in blocks]

    assert message.blocks
    assert comparable(again.blocks) == comparable(message.blocks)
    assert again.uid == message.uid


def read_or_refuse(data):
    """The Reading, or the sentence that refused it."""
    try:
        return read(data)
    except Refusal as refusal:
        return str(refusal)


def prompts(transcript):
    return [message.typed for message in transcript.messages if message.is_prompt]


def blocks_of(transcript, kind):
    return [b for message in transcript.messages for b in message.blocks if b.kind is kind]


def calls(transcript):
    return blocks_of(transcript, BlockKind.CALL)


def results(transcript):
    return blocks_of(transcript, BlockKind.RESULT)


def replies(transcript):
    return [
        block.text
        for message in transcript.messages
        for block in message.blocks
        if message.role == "assistant" and block.kind is BlockKind.TEXT
    ]


def edited(transcript):
    return [edit.path for call in calls(transcript) for edit in call.edits]

"""Measure how many of the turns that answer a question the search finds, on LoCoMo's dialogues.

    python -m benchmarks.recall FILE ...

A file holds one dialogue with its questions, or a list of them, as LoCoMo publishes both.
"""

import argparse
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from aim_site.cli import lookup
from aim_site.cli import main as aim

RANKS = (5, 10)
# The questions of this category are about things that were never said.
_UNANSWERABLE = 5


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks.recall", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    loaded = [json.loads(path.read_bytes()) for path in parser.parse_args().files]
    dialogues = [each for one in loaded for each in (one if isinstance(one, list) else [one])]
    with TemporaryDirectory(prefix="aim-recall-") as scratch:
        os.environ.update(HOME=scratch, AIM_HOME=f"{scratch}/data", DATABASE_URL="")
        shares = [
            share
            for number, dialogue in enumerate(dialogues)
            for share in _shares_found(dialogue, Path(scratch, f"{number}.jsonl"))
        ]
    for rank, found in zip(RANKS, zip(*shares, strict=True), strict=True):
        print(f"Recall at {rank}: {mean(found):.1%} over {len(found):,} questions")


def _shares_found(dialogue: dict[str, Any], file: Path) -> Iterator[list[float]]:
    """Import a dialogue as a project, and yield the share of each question's evidence by rank."""
    owner = lookup.owner()
    from conversations.search.messages import search

    sessions = dialogue.get("conversation", dialogue)
    turns = [
        turn for name in sessions if re.fullmatch(r"session_\d+", name) for turn in sessions[name]
    ]
    with file.open("w") as lines:
        for turn in turns:
            role = "user" if turn["speaker"] == sessions["speaker_a"] else "assistant"
            said = f"{turn['speaker']}: {turn['text']}"
            print(json.dumps({"role": role, "content": said}), file=lines)
    aim(["import", str(file), "--project", file.stem], standalone_mode=False)
    project = lookup.project(file.stem)
    for question in dialogue["qa"]:
        if question["category"] != _UNANSWERABLE and (evidence := set(question["evidence"])):
            hits = search(owner, question["question"], max(RANKS), project=project)
            found = [turns[(hit.message.line or 0) - 1]["dia_id"] for hit in hits]
            yield [len(evidence.intersection(found[:rank])) / len(evidence) for rank in RANKS]


if __name__ == "__main__":
    main()

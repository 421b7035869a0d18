"""Match Codex's token counts, which are rows of their own, with the replies before them."""

from dataclasses import dataclass, field

from conversations.formats.jsontext import Json, as_dict, as_str, as_time
from conversations.formats.usage import as_count, identified, model_only
from conversations.transcript import Message, Role, Usage


@dataclass(slots=True)
class UsageReader:
    model: str = ""
    # The messages of the latest reply, until its count comes.
    reply: list[Message] = field(default_factory=list)
    is_replying: bool = False
    # The running total of the last count. Codex repeats a count whenever its rate limits change.
    total: Json | None = None
    other_requests: list[Usage] = field(default_factory=list)

    def add_settings(self, settings: Json) -> None:
        self.model = as_str(settings.get("model")) or self.model

    def add_message(self, message: Message) -> None:
        was_replying, self.is_replying = self.is_replying, message.role is Role.ASSISTANT
        if self.is_replying:
            self.reply = self.reply if was_replying else []
            self.reply.append(message)
        elif message.is_prompt:
            # The model is named above the prompt, where a reader of the file's end does not look.
            self.reply, message.usage = [], model_only(self.model)

    def add_count(self, row: Json) -> None:
        info = as_dict(as_dict(row.get("payload")).get("info"))
        total, before = as_dict(info.get("total_token_usage")), self.total
        if not total or total == before:
            return
        self.total = total
        counts = as_dict(info.get("last_token_usage"))
        sent = as_count(counts.get("input_tokens"))
        if not sent or (before is None and not self.reply):
            return
        read = min(sent, as_count(counts.get("cached_input_tokens")))
        written = min(sent - read, as_count(counts.get("cache_write_input_tokens")))
        usage = Usage("", self.model, as_time(row.get("timestamp")), sent - read - written, read)
        usage.cache_write, usage.output = written, as_count(counts.get("output_tokens"))
        usage.window = as_count(info.get("model_context_window"))
        # A fork replays these rows with new times.
        said = [(block.call_id, block.text) for each in self.reply[-1:] for block in each.blocks]
        identified(usage, (total.get("total_tokens"), said))
        for message in self.reply:
            message.usage = usage
        if not self.reply:
            self.other_requests.append(usage)
        self.reply = []

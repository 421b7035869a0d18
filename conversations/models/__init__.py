from conversations.models.conversations import Conversation, MessageRow, Pulse, SecretScan
from conversations.models.copies import Copy
from conversations.models.deletions import Deletion, DeletionTrace
from conversations.models.judge_requests import JudgeRequest
from conversations.models.judge_runs import JudgeCall, JudgeConsent, JudgeRun
from conversations.models.members import Membership
from conversations.models.projects import Phrase, Project, ProjectAlias, Rewrite, Workspace
from conversations.models.shares import Share, ShareChoices, SharedBlock
from conversations.models.sources import Blob, Chunk, Source, Upload
from conversations.models.spans import Cover, Cut, Span, StaleScan
from conversations.models.submissions import Submission
from conversations.models.usage import Ledger, Tally, UsageRow, UsageSum
from conversations.models.watched_folders import WatchedFile, WatchedFolder

__all__ = [
    "Blob",
    "Chunk",
    "Conversation",
    "Copy",
    "Cover",
    "Cut",
    "Deletion",
    "DeletionTrace",
    "JudgeCall",
    "JudgeConsent",
    "JudgeRequest",
    "JudgeRun",
    "Ledger",
    "Membership",
    "MessageRow",
    "Phrase",
    "Project",
    "ProjectAlias",
    "Pulse",
    "Rewrite",
    "SecretScan",
    "Share",
    "ShareChoices",
    "SharedBlock",
    "Source",
    "Span",
    "StaleScan",
    "Submission",
    "Tally",
    "Upload",
    "UsageRow",
    "UsageSum",
    "WatchedFile",
    "WatchedFolder",
    "Workspace",
]

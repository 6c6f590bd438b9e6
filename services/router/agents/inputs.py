"""What a turn knows before any agent runs. It does not change during the turn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.internal.v1.executor_pb2 import PromptFile
from repasse.internal.v1.scenario_pb2 import StandIns
from repasse.v1.crm_pb2 import Deal
from repasse.v1.router_pb2 import AUTHOR_AGENT, AUTHOR_CONTACT, Attachment, Message, ScheduledFollowUp
from repasse.v1.workspace_pb2 import (
    AGENT_ACCESS_NONE,
    FIELD_TYPE_FILE,
    Agent,
    Connection,
    Stage,
    WhatsAppTemplate,
    WorkspaceFile,
)

from ...runtime.times import SECOND, now_microseconds
from ...team import agents
from ...team.folding import fold
from ...team.message_templates import templates_for
from ...team.reminders import is_reminder
from ...team.stages import funnel_named
from ..follow_ups.rules import is_for_a_lost_deal
from ..prompts.history import readable
from ..prompts.memory import Memory
from ..prompts.window import Shown, shown
from ..replies.channel_formats import DEFAULT_CHANNEL

_MAX_FILES = 30


@dataclass(frozen=True)
class TurnInputs:
    workspace: str
    turn_id: str
    file: WorkspaceFile
    root: Agent
    messages: Sequence[Message]
    """The contact's messages that the turn answers. A follow-up has none."""
    history: Sequence[Message] = ()
    record: ContactRecord | None = None
    """None in a one-off job."""
    address: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    scheduled: Sequence[ScheduledFollowUp] = ()
    """The conversation's dated follow-ups."""
    channel: str = DEFAULT_CHANNEL
    connection: Connection | None = None
    memory: Memory = field(default_factory=Memory)
    files: Mapping[str, PromptFile] = field(default_factory=dict)
    """The contact's, by id."""
    time: int = field(default_factory=now_microseconds)
    """When the turn began, by its conversation's clock."""
    stand_ins: StandIns | None = None
    skips_writing_tools: bool = False
    room_for_approvals: int = 0
    cache_seconds_of: Callable[[str], int] = lambda model: 0
    """How long a model's provider keeps a prompt for the next turn."""

    @property
    def stage(self) -> str:
        return self.record.deal.stage if self.record else ""

    @cached_property
    def stages(self) -> list[Stage]:
        funnel = funnel_named(self.file, self.root.funnel) if self.stage else None
        return [*funnel.stages, *funnel.vocabulary] if funnel else []

    @cached_property
    def templates(self) -> dict[str, WhatsAppTemplate]:
        return templates_for(self.file, self.root, self.connection)

    @cached_property
    def reminders(self) -> list[ScheduledFollowUp]:
        """But for one that the turn itself is for, and those that a loss has stopped."""
        now, deal = 0 if self.messages else self.now.timestamp(), self.record.deal if self.record else Deal()
        waiting = (one for one in self.scheduled if is_reminder(one) and one.due_time.seconds > now)
        return [one for one in waiting if not is_for_a_lost_deal(one, deal)]

    @cached_property
    def now(self) -> datetime:
        """In the workspace's time zone."""
        return datetime.fromtimestamp(self.time / SECOND, agents.zone_of(self.file))

    @cached_property
    def fields(self) -> dict[str, str]:
        """The contact's fields. A declared one has its declared key, however the key was spelt when it was stored."""
        stored = dict(sorted(self.record.fields.items())) if self.record else {}
        declared = {fold(field.key): field.key for field in self.file.contact_fields} if stored else {}
        respelt = {declared[fold(key)]: value for key, value in stored.items() if declared and fold(key) in declared}
        return respelt | stored

    @cached_property
    def shown_fields(self) -> dict[str, str]:
        """Those that agents may see."""
        if not self.file.contact_fields:
            return self.fields
        keys = (field.key for field in self.file.contact_fields if field.agent_access != AGENT_ACCESS_NONE)
        return {key: self.fields[key] for key in keys if key in self.fields}

    @cached_property
    def contact_files(self) -> list[tuple[Message, Attachment]]:
        """The latest that the contact sent, if a field takes one."""
        if all(field.type != FIELD_TYPE_FILE for field in self.file.contact_fields):
            return []
        theirs = (message for message in (*self.history, *self.messages) if message.author == AUTHOR_CONTACT)
        return [(message, file) for message in theirs for file in message.attachments if file.media_id][-_MAX_FILES:]

    @cached_property
    def text(self) -> str:
        return "\n".join(map(readable, self.messages))

    @cached_property
    def last_speaker(self) -> str:
        """The path of the agent that wrote the last reply."""
        return next((message.agent_path for message in reversed(self.history) if message.author == AUTHOR_AGENT), "")

    def shown_history(self, surplus: int = 0) -> Shown:
        """With up to so many messages past `history_messages`."""
        memory = self.memory
        limit = min(max(agents.history_messages(self.root) + surplus, memory.unsummarised), len(self.history))
        if limit not in self._shown:
            # With a summary, a reply at the history's start may be one that the summary lacks.
            droppable = not memory.unsummarised
            self._shown[limit] = shown(self.history, limit, self.now, whole=not memory.left_out, drop_leading=droppable)
        return self._shown[limit]

    @cached_property
    def _shown(self) -> dict[int, Shown]:
        return {}

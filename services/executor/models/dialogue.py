"""What the tool loop and a model say to each other, whatever the API."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol
from zoneinfo import ZoneInfo

from repasse.internal.v1.executor_pb2 import PromptFile, PromptMessage, RunRequest

from ...team import agents
from ...team.prices import Usage
from ...team.profiles import Profile
from .files import Form, notice

Json = dict[str, Any]
Content = str | list[Json]

ANTHROPIC_BREAKPOINT: Json = {"cache_control": {"type": "ephemeral"}}
OPENAI_BREAKPOINT: Json = {"prompt_cache_breakpoint": {"mode": "explicit"}}

TOKEN_LIMIT = "the response reached its token limit; raise the agent's max_tokens"
BROKE_OFF = "the provider failed before the response was finished"
REFUSED = "the model refused to answer"


class ToolSpec(NamedTuple):
    name: str
    description: str
    parameters: Json


class Call(NamedTuple):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


class ToolResult(NamedTuple):
    call: Call
    text: str
    failed: bool


class Exchange(NamedTuple):
    """A response and what it was answered with, in a form that any API can be given."""

    text: str
    results: Sequence[ToolResult] = ()
    told: str = ""


class Fault(Enum):
    LASTING = auto()
    """This model would fail the same request again."""
    OUTAGE = auto()
    """The provider is down or busy, which passes."""
    GARBLED = auto()
    """The provider is up, and another try may give a better response."""
    TOO_LONG = auto()
    """The prompt does not fit the model."""
    BARRED = auto()
    """The operator's account cannot use this model until somebody mends that, though it may use another."""


class ModelError(Exception):
    """A request that gave nothing usable."""

    def __init__(self, message: str, fault: Fault = Fault.LASTING, retry_after: float = 0, refusal: str = "") -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.refusal = refusal
        """What bars the account, as `ModelCall.refusal` has it."""

    @property
    def passing(self) -> bool:
        """Whether the same request may be answered later."""
        return self.fault in (Fault.OUTAGE, Fault.BARRED)


class Response(NamedTuple):
    text: str = ""
    calls: Sequence[Call] = ()
    usage: Usage = Usage()
    error: ModelError | None = None
    """Why the response must not be used, if the provider says so."""
    paused: bool = False
    """The provider wants the response sent back, to go on with it."""


@dataclass(slots=True)
class Prompt:
    """It stays the same through a dialogue, because a provider binds its opaque blocks to all that came before them."""

    request: RunRequest
    instruction: str
    tools: Sequence[ToolSpec]
    summary: str
    history: Sequence[PromptMessage]
    input: str
    handed: str
    situation: str
    cached_messages: int
    withheld: frozenset[str] = frozenset()
    """The ids of the files that this model does not get."""

    def system(self, form: Form | None = None, breakpoint_: Json | None = None) -> Content:
        """Empty if there is none."""
        suffix = self.situation if self.request.one_off else ""
        if form is None or breakpoint_ is None:
            return paragraphs(self.instruction, suffix)
        parts = {"type": form.text, "text": self.instruction} | breakpoint_, {"type": form.text, "text": suffix}
        return [part for part in parts if paragraphs(part["text"])]

    def messages(self, form: Form | None = None, breakpoint_: Json | None = None) -> list[Json]:
        """The sides take turns, from the user's on. With no form, all is text."""
        said = [("assistant" if one.assistant else "user", one.text, one.files) for one in self.history]
        said.append(("user", self.input, self.request.input_files))
        # OpenAI charges for writing a whole prompt in any case, so there a breakpoint costs nothing.
        is_openai = breakpoint_ is OPENAI_BREAKPOINT
        cached = self.cached_messages if is_openai or self.request.is_quick else 0
        messages: list[Json] = []
        self._add(messages, [("user", self.summary, ()), *said[:cached]], form)
        if cached and form and breakpoint_:
            # OpenAI takes none on the assistant's side, and reads its cache only where this request has one too.
            ends = [message for message in messages if message["role"] == "user"]
            for message in ends if is_openai else ends[-1:]:
                *parts, last = _parts(message["content"], form)
                message["content"] = [*parts, last | breakpoint_]
        changing = paragraphs(self.handed, "" if self.request.one_off else self.situation)
        self._add(messages, [*said[cached:], ("user", changing, ())], form)
        return messages

    def _add(self, messages: list[Json], said: list[tuple[str, str, Sequence[PromptFile]]], form: Form | None) -> None:
        for role, text, files in said:
            if not text or text.isspace():
                continue
            content = self._with_files(text, files, form) if files else text
            if role != (messages[-1]["role"] if messages else "assistant"):
                messages.append({"role": role, "content": content})
            elif messages:
                messages[-1]["content"] = joined(messages[-1]["content"], content, form)

    def _with_files(self, text: str, files: Sequence[PromptFile], form: Form | None) -> Content:
        """Models do best with a file before the words about it."""
        sent = [file for file in files if file.content and file.media_id not in self.withheld]
        text = "\n".join([*(notice(file) for file in files if file not in sent), text])
        if form is None or not sent:
            return "".join(f"({file.mime_type}, {len(file.content):,} bytes)\n" for file in sent) + text
        return [*map(form.part, sent), {"type": form.text, "text": text}]

    def sampling(self, profile: Profile) -> Json:
        return {"temperature": self.request.temperature, "top_p": self.request.top_p} if profile.sampling else {}

    def max_tokens(self, profile: Profile) -> int | None:
        """The operator's limit for the workspace bounds the agent's, or the profile's."""
        wanted = self.request.max_tokens or profile.max_tokens
        return min(filter(None, (wanted, self.request.spend_limits.max_tokens)), default=None)

    def schema_for(self, profile: Profile) -> str:
        """The `output_schema`, if it goes to the provider."""
        takes_it = profile.structured_output and (profile.structured_output_with_tools or not self.tools)
        return self.request.output_schema if takes_it else ""

    def forces_tool(self, profile: Profile) -> bool:
        return self.request.routing_only and profile.forced_tools


class Dialogue(Protocol):
    """A run's requests to one model. It alone holds the provider's opaque blocks, so they end with it."""

    async def ask(self) -> Response:
        """Makes one request. Raises ModelError."""

    def keep(self, results: Sequence[ToolResult] = ()) -> None:
        """Adds the last response to the dialogue, and then the results of its calls."""

    def recall(self, text: str, results: Sequence[ToolResult]) -> None:
        """Adds a response from an earlier dialogue, and then the results of its calls."""

    def tell(self, text: str) -> None:
        """Adds text on the user's side."""


def paragraphs(*texts: str) -> str:
    return "\n\n".join([text for text in texts if text and not text.isspace()])


def joined(first: Content, second: Content, form: Form | None) -> Content:
    """Two messages of one side, as one."""
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    assert form
    return [*_parts(first, form), *_parts(second, form)]


def _parts(content: Content, form: Form) -> list[Json]:
    return [{"type": form.text, "text": content}] if isinstance(content, str) else content


def add_extras(body: Json, extras: Json) -> None:
    """Objects are merged, so that an operator's `text.verbosity` does not displace `text.format`."""
    for key, extra in extras.items():
        if extra is None:
            body.pop(key, None)
        else:
            body[key] = body[key] | extra if isinstance(extra, dict) and isinstance(body.get(key), dict) else extra


def tool_name(written: object) -> str:
    """Servers leave the header of gpt-oss's call around the name."""
    return string(written).partition("<|")[0].removeprefix("functions.")


def string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def local_now(request: RunRequest) -> datetime:
    """By the conversation's clock, in the workspace's time zone."""
    return request.now.ToDatetime(ZoneInfo(request.time_zone or agents.TIME_ZONE))

"""What can happen in a made-up conversation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from repasse.v1.router_pb2 import DELIVERY_STATE_READ, DeliveryState


@dataclass(frozen=True, kw_only=True)
class Step:
    minutes: float = 3
    """About how long after the step before."""


@dataclass(frozen=True)
class Writes(Step):
    """The contact writes, and the team answers."""

    text: str
    reply: str | None = None
    """What the script is to say. None leaves it to the example's own script, and an empty one fails the turn."""
    calls: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    file: Literal["audio", "image"] | None = None
    """With one, `text` is its transcript or its caption."""
    gets: DeliveryState.ValueType = DELIVERY_STATE_READ


@dataclass(frozen=True)
class Replies(Step):
    """A person answers, which pauses the AI."""

    text: str
    gets: DeliveryState.ValueType = DELIVERY_STATE_READ


@dataclass(frozen=True)
class Moves(Step):
    stage: str
    valued: bool = False
    """They also say what the deal is worth."""


@dataclass(frozen=True)
class Flags(Step):
    """A person flags the last reply."""

    note: str
    better_reply: str


@dataclass(frozen=True)
class Campaigns(Step):
    """A template goes to everyone in a stage."""

    name: str
    stage: str
    template: str


@dataclass(frozen=True)
class Notes(Step):
    text: str


class Claims(Step):
    """A person takes the conversation."""


class HandsBack(Step):
    """They give it back to the AI."""


class Registers(Step):
    """They fill in the contact's fields."""


class Subject(NamedTuple):
    tag: str
    opening: str
    reply: str
    summary: str

"""How a contact's deal moves, and when a move opens a new one."""

from dataclasses import dataclass, replace

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.v1.crm_pb2 import ACTOR_KIND_ENGINE, Actor, Deal, MoveDealRequest
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, StageKind

from ...runtime.errors import FailedPrecondition, InvalidArgument
from ...team.money import MAX_CENTS
from .funnels import KnownFunnel, KnownStage
from .names import key_of


@dataclass(frozen=True)
class Move:
    to: KnownStage
    actor: Actor
    opens_deal: bool
    value_cents: int | None = None
    keeps_reminders: bool = False
    stays: bool = False
    """The deal is there already, so this sets its value or keeps its reminders, and is no move."""


@dataclass(frozen=True)
class StageMove:
    """Of all the deals in `source`."""

    funnel: KnownFunnel
    source: KnownStage
    to_funnel: KnownFunnel
    to: KnownStage
    is_dropped: bool
    """Whether the current version lacks `source`."""
    is_rename: bool

    def kind_after(self, kind: StageKind.ValueType) -> StageKind.ValueType:
        """A deal that a merge closed in an open stage stays closed in another."""
        return kind if self.source.kind == self.to.kind else self.to.kind


class Mover:
    """Plans the moves of a contact's deal in one funnel. `found` is empty if the contact has no deal there."""

    def __init__(self, funnel: KnownFunnel, found: Deal) -> None:
        self.funnel, self.found = funnel, found
        self.moves: list[Move] = []
        self.stage, self._kind = found.stage, found.kind

    def is_in(self, stage: KnownStage) -> bool:
        return self.funnel.find(self.stage) is stage and self._kind == stage.kind

    def open_first(self, succeeds: str = "") -> None:
        """Opens a deal if there is none, or if the one that `succeeds` names is closed and is still the latest."""
        if not self.stage or (self.found.id == succeeds and self._kind != STAGE_KIND_OPEN):
            self.move(self.funnel.stages[0], Actor(kind=ACTOR_KIND_ENGINE))

    def move(self, stage: KnownStage, actor: Actor, asked: MoveDealRequest | CrmChange | None = None) -> None:
        """A closed deal stays closed: a move to an open stage starts a new one."""
        is_open, new_deal = self._kind == STAGE_KIND_OPEN, asked is not None and asked.new_deal
        if new_deal and is_open:
            raise _has_open_deal(self.stage, "move that one")
        self._add(
            stage, actor, asked, opens=new_deal or not self.stage or (not is_open and stage.kind == STAGE_KIND_OPEN)
        )

    def move_itself(self, stage: KnownStage, actor: Actor, asked: MoveDealRequest, current: Deal) -> None:
        """Moves the deal that was found, even out of a closed stage. `current` is the one that routing reads."""
        check_reopening(self.found, stage.kind, current)
        self._add(stage, actor, asked, opens=False)

    def set_value(self, actor: Actor, asked: MoveDealRequest) -> None:
        """The deal stays as it stands, even if its stage is of another kind, as after a merge."""
        stage = self.funnel.stage(self.stage)
        self.moves.append(Move(stage, actor, opens_deal=False, value_cents=_value_in(asked), stays=True))

    @property
    def value_cents(self) -> int:
        """As the moves leave it."""
        deciding = (move for move in reversed(self.moves) if move.opens_deal or move.value_cents is not None)
        return next((move.value_cents or 0 for move in deciding), self.found.value_cents)

    def _add(self, stage: KnownStage, actor: Actor, asked: MoveDealRequest | CrmChange | None, *, opens: bool) -> None:
        value = _value_in(asked)
        keeps, stays = asked is not None and asked.keep_reminders, not opens and self.is_in(stage)
        if stays and value is None and not keeps:
            return
        move = Move(stage, actor, opens, value, keeps, stays)
        if stays and self.moves:
            last = self.moves.pop()
            value = last.value_cents if value is None else value
            move = replace(last, value_cents=value, keeps_reminders=keeps or last.keeps_reminders)
        self.moves.append(move)
        self.stage, self._kind = stage.name, stage.kind

    def expect(self, from_stage: str) -> None:
        """Refuses to go on unless the deal is in that stage, if one is named."""
        if key_of(from_stage) not in ("", key_of(self.stage)):
            where = f"is in {self.stage!r}" if self.stage else "does not exist"
            raise FailedPrecondition(
                f"the deal {where}, so it did not move from {from_stage!r}", reason="STAGE_CHANGED"
            )

    def expect_value(self, asked: MoveDealRequest) -> None:
        """Refuses to go on unless the deal is worth what was read or, as in a repeat, what is wanted."""
        value = self.found.value_cents
        is_wanted = asked.HasField("value_cents") and asked.value_cents == value
        if asked.HasField("from_value_cents") and asked.from_value_cents != value and not is_wanted:
            raise FailedPrecondition(f"the deal's value_cents is {value} by now", reason="VALUE_CHANGED")


def check_reopening(deal: Deal, kind: StageKind.ValueType, current: Deal) -> None:
    if kind == current.kind == STAGE_KIND_OPEN and current.id != deal.id:
        raise _has_open_deal(current.stage, "close that one before reopening this")


def close_time_after(kind: int, close_time: int | None, new_kind: int, now: int | None) -> int | None:
    """A deal that goes from one won stage to another was still won when it first was. An import has no `now`."""
    return close_time if new_kind == kind else None if new_kind == STAGE_KIND_OPEN else now


def _value_in(asked: MoveDealRequest | CrmChange | None) -> int | None:
    value = asked.value_cents if asked is not None and asked.HasField("value_cents") else None
    if not 0 <= (value or 0) <= MAX_CENTS:
        raise InvalidArgument.at("value_cents", f"must be from 0 to {MAX_CENTS:,}")
    return value


def _has_open_deal(stage: str, mend: str) -> FailedPrecondition:
    return FailedPrecondition(f"the contact has an open deal in {stage!r}; {mend}", reason="OPEN_DEAL_EXISTS")

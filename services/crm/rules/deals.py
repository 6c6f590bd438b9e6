"""How a contact's deal moves, and when a move opens a new one."""

from dataclasses import dataclass

from repasse.v1.crm_pb2 import ACTOR_KIND_ENGINE, Actor, Deal
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, StageKind

from ...runtime.errors import FailedPrecondition
from .funnels import KnownFunnel, KnownStage
from .names import key_of


@dataclass(frozen=True)
class Move:
    to: KnownStage
    actor: Actor
    opens_deal: bool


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

    def open_first(self) -> None:
        if not self.stage:
            self.move(self.funnel.stages[0], Actor(kind=ACTOR_KIND_ENGINE))

    def move(self, stage: KnownStage, actor: Actor) -> None:
        """A closed deal stays closed: a move to an open stage starts a new one."""
        if not self.is_in(stage):
            reopens = self._kind != STAGE_KIND_OPEN and stage.kind == STAGE_KIND_OPEN
            self.moves.append(Move(stage, actor, opens_deal=reopens or not self.stage))
            self.stage, self._kind = stage.name, stage.kind

    def move_itself(self, stage: KnownStage, actor: Actor, current: Deal) -> None:
        """Moves the deal that was found, even out of a closed stage. `current` is the one that routing reads."""
        if stage.kind == current.kind == STAGE_KIND_OPEN and current.id != self.found.id:
            raise FailedPrecondition(
                f"the contact has an open deal in {current.stage!r}; close that one before reopening this",
                reason="OPEN_DEAL_EXISTS",
            )
        if not self.is_in(stage):
            self.moves.append(Move(stage, actor, opens_deal=False))

    def expect(self, from_stage: str) -> None:
        """Refuses to go on unless the deal is in that stage, if one is named."""
        if key_of(from_stage) not in ("", key_of(self.stage)):
            where = f"is in {self.stage!r}" if self.stage else "does not exist"
            raise FailedPrecondition(
                f"the deal {where}, so it did not move from {from_stage!r}", reason="STAGE_CHANGED"
            )

"""Works out the changes that a turn asks for. One that cannot be made is skipped, and the rest stand."""

from dataclasses import dataclass, field

from repasse.internal.v1.crm_pb2 import ApplyChangesRequest, CrmChange
from repasse.v1.crm_pb2 import Actor, Contact

from ...runtime.errors import FailedPrecondition, InvalidArgument
from ...runtime.fields import check_text, refuse_nul
from ...team import limits
from . import details
from .deals import Mover
from .tags import Tags


def reads_deal(request: ApplyChangesRequest) -> bool:
    moves = any(change.HasField("move_deal") for change in request.changes)
    return bool(request.funnel) and (moves or request.only_if_unmoved)


def reads_tags(request: ApplyChangesRequest) -> bool:
    return any(change.WhichOneof("kind") in ("add_tag", "remove_tag") for change in request.changes)


def check_note(text: str) -> None:
    check_text("text", text, limits.NOTE, required=True)


@dataclass
class Edit:
    """What a contact is to become."""

    contact: Contact
    tags: Tags
    mover: Mover | None
    notes: list[tuple[str, Actor]] = field(default_factory=list)

    def apply(self, request: ApplyChangesRequest) -> dict[int, str]:
        """Gives the reason for each change that was skipped, by its index."""
        overtaken = self.mover is not None and self.mover.found.move_time.ToMicroseconds() != request.last_move
        dropped, skipped = "", {}
        if request.only_if_unmoved and overtaken:
            dropped = "someone else moved the deal meanwhile, so the follow-up was dropped"
        elif request.only_if_unmoved and self.contact.opted_out:
            dropped = "the contact opted out meanwhile, so the follow-up was dropped"
        for index, change in enumerate(request.changes):
            actor = Actor(kind=change.actor.kind, name=change.actor.name, turn_id=request.turn_id)
            try:
                refuse_nul(change)
                if dropped and not change.opt_out:
                    raise FailedPrecondition(dropped)
                self._make(change, actor, overtaken=overtaken)
            except (InvalidArgument, FailedPrecondition) as refusal:
                skipped[index] = refusal.message
        return skipped

    def _make(self, change: CrmChange, actor: Actor, *, overtaken: bool) -> None:
        match change.WhichOneof("kind"):
            case "move_deal":
                self._move(change, actor, overtaken=overtaken)
            case "add_tag":
                self.tags.add(change.add_tag)
            case "remove_tag":
                self.tags.remove(change.remove_tag)
            case "update_contact":
                self.contact = details.edit(self.contact, change.update_contact)
            case "add_note":
                check_note(change.add_note)
                self.notes.append((change.add_note, actor))
            case "opt_out":
                self.contact = details.edit(self.contact, Contact(opted_out=True))
            case None:
                raise InvalidArgument("this release of the CRM does not know the change")

    def _move(self, change: CrmChange, actor: Actor, *, overtaken: bool) -> None:
        if (mover := self.mover) is None:
            raise FailedPrecondition("the team has no funnel, so there is no deal to move")
        stage = mover.funnel.stage(change.move_deal)
        if overtaken and (change.new_deal or not mover.is_in(stage)):
            raise FailedPrecondition(
                f"someone else moved the deal to {mover.found.stage!r} meanwhile, so it did not move to {stage.name!r}"
            )
        # A value that a person has just given stands.
        if not (overtaken and mover.value_cents):
            mover.move(stage, actor, change)

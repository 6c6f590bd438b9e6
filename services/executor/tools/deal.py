"""`move_deal`: what each stage means, what must hold before an agent moves a deal there, and what the move did."""

from collections.abc import Callable, Sequence

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.v1 import workspace_pb2 as pb

from ...team import limits, tools
from ...team.fields import filled_by
from ...team.folding import canonical
from ...team.money import amount_of, cents_in
from ..models.dialogue import Json, ToolSpec
from .contact import may_write
from .schedule import Reminders
from .tool import ToolError, spec, text

_KINDS = {pb.STAGE_KIND_WON: "Closes it as won.", pb.STAGE_KIND_LOST: "Closes it as lost."}
_YES_OR_NO = {"true": True, "false": False}


class DealMoves:
    """The deal, as the run has left it so far."""

    def __init__(self, request: RunRequest, reminders: Reminders, has_source: Callable[[str], bool]) -> None:
        self._request, self._reminders, self._has_source = request, reminders, has_source
        self._stage, self._kind, self._is_new = request.stage, request.deal_kind, False
        self._has_moved = False
        self._value_given: int | None = None

    @property
    def was_closed_before(self) -> bool:
        """By an earlier turn, and still the contact's latest."""
        return self._request.deal_kind in _KINDS and not self._has_moved

    def spec(self) -> ToolSpec:
        """A stage with nothing to explain is named only among the argument's values."""
        request, lines = self._request, ["Moves the deal."]
        for stage in request.stage_details:
            requires = f"Requires saved: {', '.join(stage.requires)}." if stage.requires else ""
            meaning = " ".join(stage.description.split())
            if facts := [*filter(None, [meaning and meaning.rstrip(".") + ".", _KINDS.get(stage.kind), requires])]:
                lines.append(f"- {stage.name}: {' '.join(facts)}")
        optional: Json = {"value": {"type": "number", "description": "Agreed price."}}
        if request.deal_kind in _KINDS:
            about = "The deal is closed. True for another sale, which leaves that one as it is."
            optional["new_deal"] = {"type": "boolean", "description": about}
        if request.reminders and any(stage.kind == pb.STAGE_KIND_LOST for stage in request.stage_details):
            optional["reminders"] = text("On losing it, for the planned follow-ups.", enum=["keep", "cancel"])
        return spec(tools.MOVE_DEAL, "\n".join(lines), {"stage": text(enum=list(request.stages))}, optional)

    def move(self, earlier: Sequence[CrmChange], arguments: Json) -> tuple[CrmChange, str]:
        """The change, and what the model is told."""
        request, asked = self._request, arguments.get("stage")
        if not isinstance(asked, str) or not (name := canonical(asked[: 2 * limits.NAME], request.stages)):
            raise ToolError(f"`stage` must be one of: {', '.join(request.stages)}.")
        stage = next((one for one in request.stage_details if one.name == name), pb.Stage(name=name))
        kind, new_deal = stage.kind or pb.STAGE_KIND_OPEN, _YES_OR_NO.get(str(arguments.get("new_deal")).lower())
        value = self._value(arguments)
        self._check_closed(name, kind, value, new_deal=new_deal)
        opens = self._kind in _KINDS and (kind not in _KINDS or (bool(new_deal) and not self._has_moved))
        self._check_filled(stage, earlier, is_new=opens or self._is_new)
        change = CrmChange(move_deal=name, new_deal=opens and kind in _KINDS, value_cents=value)
        if opens:
            told = f"Done: a new deal is in {name}."
        elif name != self._stage:
            told = f"Done: the deal that was closed in {self._stage} moved." if self.was_closed_before else "Done."
        else:
            recorded = "only its value" if change.value_cents else "no move"
            told = f"The deal was in {name} already, so {recorded} was recorded."
        if kind == pb.STAGE_KIND_LOST:
            told += self._settle_reminders(change, arguments.get("reminders"))
        if opens or name != self._stage:
            self._has_moved, self._value_given = True, value
        elif value:
            self._value_given = value
        self._stage, self._kind, self._is_new = name, kind, opens or self._is_new
        return change, told

    def _check_closed(self, name: str, kind: int, value: int | None, *, new_deal: bool | None) -> None:
        """No sale is changed, lost or recorded twice unless the model has said that it means to."""
        is_won = self._kind == pb.STAGE_KIND_WON
        changes_it = name == self._stage or (self._kind == kind and value) or (is_won and kind == pb.STAGE_KIND_LOST)
        if self.was_closed_before and new_deal is None and changes_it:
            raise ToolError(
                f"Nothing was recorded: the deal was closed in {self._stage} earlier.",
                "If this is another deal, call again with new_deal true. To change that very one, with new_deal false.",
            )
        is_a_repeat = name == self._stage and value in (None, self._value_given)
        if is_won and self._has_moved and (kind not in _KINDS or (new_deal and not is_a_repeat)):
            raise ToolError(
                f"Nothing was recorded: this answer has won a deal in {self._stage}, and opens no other.",
                "To change its value, call again with that stage and no new_deal.",
            )

    def _check_filled(self, stage: pb.Stage, earlier: Sequence[CrmChange], *, is_new: bool) -> None:
        request = self._request
        filled = set(request.filled) - {field.key for field in request.contact_fields if field.per_deal and is_new}
        filled = filled.union(*(filled_by(change.update_contact) for change in earlier))
        if missing := [key for key in stage.requires if key not in filled]:
            raise ToolError(
                f"The deal did not move: {stage.name} requires {', '.join(missing)}.", _mend(request, missing)
            )

    def _value(self, arguments: Json) -> int | None:
        if not (value := arguments.get("value")):
            return None
        try:
            # In a JSON number, a point is never a mark of thousands.
            cents = cents_in(f"{value:.2f}" if isinstance(value, float) else str(value).strip())
        except ValueError as fault:
            raise ToolError(f"The deal did not move: `value` {fault}.") from None
        if not self._has_source(f"$ {amount_of(cents)}"):
            raise ToolError(
                "The deal did not move: its `value` has no source.", "Give the price that was agreed, or leave it out."
            )
        return cents or None

    def _settle_reminders(self, change: CrmChange, choice: object) -> str:
        reminders = self._reminders
        # The contact may have some in other conversations.
        change.keep_reminders = choice == "keep"
        if not (undecided := reminders.undecided):
            return ""
        listed = reminders.listed(undecided)
        if choice == "keep":
            return f" Still set: {listed}."
        if choice != "cancel":
            raise ToolError(
                "The deal did not move, as it has follow-ups planned.",
                f'Call again with reminders "keep" or "cancel". They are: {listed}.',
            )
        for reminder in undecided:
            reminders.cancel(reminder)
        return f" Cancelled: {listed}."


def _mend(request: RunRequest, missing: list[str]) -> str:
    writable = {"name", "email", *(field.key for field in request.contact_fields if may_write(field))}
    if locked := [
        key for key in missing if key not in writable or tools.UPDATE_CONTACT.name not in request.built_in_tools
    ]:
        return f"You cannot fill {', '.join(locked)}, so leave the deal where it is."
    return "Ask the contact for what you lack, save it with update_contact, and then move the deal."

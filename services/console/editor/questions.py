"""What a person must choose before a save. For a merge's conflict: where it is, and what each side has there."""

from collections.abc import Iterable
from typing import NamedTuple

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...translation import _
from .changes import lines_of
from .merging import MINE, THEIRS, Conflict
from .parts import Part, parts_of
from .places import Place


class Question(NamedTuple):
    key: str
    chosen: str
    title: str
    answers: dict[str, tuple[str, str]]
    """The heading and the text of each."""


def questions(conflicts: Iterable[Conflict], mine: WorkspaceFile, theirs: WorkspaceFile) -> list[Question]:
    my_parts, their_parts = parts_of(mine), parts_of(theirs)
    return [_question(conflict, my_parts, their_parts) for conflict in conflicts]


def _question(conflict: Conflict, my_parts: list[Part], their_parts: list[Part]) -> Question:
    mine, theirs = conflict.mine, conflict.theirs
    if mine is None:
        title = Place.of(their_parts, theirs or "").row_title(theirs or "")
        my, their = _("Remove it"), _("Keep it, with the changes that were made meanwhile")
    elif theirs is None:
        title = Place.of(my_parts, mine).row_title(mine)
        my, their = _("Bring it back, with my changes"), _("Leave it removed")
    else:
        title = (place := Place.of(my_parts, mine)).title
        my, their = _value_at(place), _value_at(Place.of(their_parts, theirs))
    answers = {MINE: (_("Yours"), my), THEIRS: (_("The other person's"), their)}
    return Question(conflict.key, conflict.chosen, title, answers)


def _value_at(place: Place) -> str:
    return "\n".join(lines_of(place.slot) if place.slot else ()) or "—"

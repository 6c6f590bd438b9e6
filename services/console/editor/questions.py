"""A merge's conflicts as a person is asked about them: where each is, and what each side has there."""

from collections.abc import Iterable
from typing import NamedTuple

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...translation import _
from .changes import lines_of
from .merging import Conflict
from .parts import Part, parts_of
from .places import Place


class Question(NamedTuple):
    key: str
    chosen: str
    title: str
    mine: str
    theirs: str


def questions(conflicts: Iterable[Conflict], mine: WorkspaceFile, theirs: WorkspaceFile) -> list[Question]:
    my_parts, their_parts = parts_of(mine), parts_of(theirs)
    return [_question(conflict, my_parts, their_parts) for conflict in conflicts]


def _question(conflict: Conflict, my_parts: list[Part], their_parts: list[Part]) -> Question:
    key, chosen, (mine, theirs) = conflict.key, conflict.chosen, conflict.at
    if mine is None:
        title = Place.of(their_parts, theirs or "").row_title(theirs or "")
        return Question(key, chosen, title, _("Remove it"), _("Keep it, with the changes that were made meanwhile"))
    place = Place.of(my_parts, mine)
    if theirs is None:
        return Question(key, chosen, place.row_title(mine), _("Bring it back, with my changes"), _("Leave it removed"))
    return Question(key, chosen, place.title, _value_at(place), _value_at(Place.of(their_parts, theirs)))


def _value_at(place: Place) -> str:
    return "\n".join(lines_of(place.slot) if place.slot else ()) or "—"

"""Prose that still has the old name of a renamed agent or stage."""

import re

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...team.stages import stage_names
from ...translation import _
from ..endpoints import RequestContext
from .findings import Placed
from .forms import slots_of, with_rows
from .parts import parts_of
from .paths import join
from .places import Place
from .renaming import renamed_rows
from .workers import in_a_worker

_PROSE = ("area", "prompt", "long")
"""The widgets that hold it."""


async def old_names_in(context: RequestContext, old: WorkspaceFile, new: WorkspaceFile) -> list[Placed]:
    found, parts = await in_a_worker(context.workspace, _warnings, old, new), parts_of(new)
    places = ((Place.of(parts, path), message) for path, message in found)
    return [Placed(place.part, place.slot, "warning", message) for place, message in places]


def _warnings(old: WorkspaceFile, new: WorkspaceFile) -> list[tuple[str, str]]:
    """By the field's path. Case counts: a stage called `New` is not in every "new"."""
    renames = {each.old: each.new for each in renamed_rows(old, new) if each.part.kind in ("agents", "funnels")}
    if not renames:
        return []
    parts = parts_of(new)
    in_use = {name for part in parts for name in part.names} | {
        name for one in new.funnels for name in stage_names(one)
    }
    # The longest first, so that `Closer` is not found in `Closer 2`.
    names = sorted(filter(None, {*in_use, *renames}), key=len, reverse=True)
    mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    return [
        (
            join(part.path, slot.name),
            _("It still says “%(old)s”, which was renamed “%(new)s”.", old=name, new=renames[name]),
        )
        for part in parts
        for slot in with_rows(slots_of(part))
        if slot.field.widget in _PROSE and part.kind != "scripts"
        for name in dict.fromkeys(mention.findall("".join(slot.saved)))
        if name not in in_use
    ]

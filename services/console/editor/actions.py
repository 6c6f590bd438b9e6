"""What the editor's buttons do to the draft, besides saving the form."""

import itertools
from http import HTTPStatus
from typing import Any

from starlette.exceptions import HTTPException

from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_WON, WorkspaceFile

from ...team.agents import subtree
from ...team.folding import fold
from ...team.rows import give_id, id_from, row_id, rows_in
from ..badges import PALETTE
from . import values
from .forms import Slot, slots_of, with_rows
from .parts import SECTIONS, Part, parts_of, section_of
from .wording import label


def act(part: Part, tab: str, action: str, request_id: str, latest: WorkspaceFile) -> str:
    """Does an action such as `up stages[ID]`. Returns the page to go to, down to the control that gets the focus.

    A new row's id comes of the request's, so a form that is sent twice adds once. Its name is free in `latest` too.
    """
    lists = {slot.name: slot for slot in with_rows(slots_of(part)) if slot.is_list}
    rows = {name: (slot, index) for slot in lists.values() for index, name in enumerate(slot.row_names)}
    new_id = id_from(request_id, action)
    others = [each for each in parts_of(latest) if each.path and each.slug != new_id]
    match action.split():
        case [] | ["write"]:
            return part.url(tab)
        case ["tidy"]:
            for slot in [slot for slot in slots_of(part) if slot.is_stranded]:
                values.clear(slot.message, slot.field)
            return part.url(tab)
        case ["new", kind] if kind in SECTIONS:
            rivals = [each.message for each in others if each.kind == kind and not each.parent]
            _add_part(part, kind, getattr(part.file, kind), new_id, rivals)
            return section_of(part.file, kind)[-1].url() + "#field.name"
        case ["add", "sub_agents"] if "sub_agents" in lists:
            rivals = [each.message for each in others if each.parent and each.parent.path == part.path]
            _add_part(part, "sub_agents", part.message.sub_agents, new_id, rivals)
            return part.children[-1].url() + "#field.name"
        case ["add", name] if name in lists and lists[name].field.rows:
            slot = lists[name]
            give_id(slot.items.add(), new_id)
            return f"{part.url(tab)}#{slot.id}.{new_id}.{slot.field.rows[0].path}"
        case ["delete"] if part.path:
            del part.siblings[part.index]
            return part.parent.url("sub_agents") if part.parent else "/team"
        case ["up" | "down" | "remove" as verb, name] if name in rows:
            return f"{part.url(tab)}#{_rearrange(verb, *rows[name])}"
    raise HTTPException(HTTPStatus.BAD_REQUEST)


def _add_part(part: Part, kind: str, items: Any, id_: str, rivals: list[Any]) -> None:
    item = items.add(name=_unused(label(f"new.{kind}"), [item.name for item in (*items, *rivals)]))
    if kind in ("agents", "sub_agents"):
        item.color = PALETTE[(sum(1 for root in part.file.agents for _ in subtree(root)) - 1) % len(PALETTE)]
    if kind == "agents":
        item.id = _unused(label("new.id"), [root.id for root in (*items, *rivals)])
    if kind == "funnels":
        item.stages.add(name=label("new.open_stage"))
        item.stages.add(name=label("new.won_stage"), kind=STAGE_KIND_WON)
        item.stages.add(name=label("new.lost_stage"), kind=STAGE_KIND_LOST)
    give_id(item, id_)
    for path, row in rows_in(item):
        give_id(row, id_from(id_, path))


def _unused(name: str, taken: list[str]) -> str:
    folded = set(map(fold, taken))
    numbered = (f"{name}{' ' if ' ' in name else '-'}{number}" for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([name], numbered) if fold(candidate) not in folded)


def _rearrange(verb: str, slot: Slot, index: int) -> str:
    items = slot.items
    if verb == "remove":
        del items[index]
        return slot.id
    target = min(max(index + (1 if verb == "down" else -1), 0), len(items) - 1)
    moved = type(items[index])()
    moved.CopyFrom(items[index])
    del items[index]
    items.insert(target, moved)
    return f"{slot.id}.{row_id(moved)}.{verb}"

"""What the editor's buttons do to the draft, besides saving the form."""

import itertools
from http import HTTPStatus
from typing import Any

from starlette.exceptions import HTTPException

from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_WON

from ...team.agents import subtree
from ...team.folding import fold
from ..badges import PALETTE
from . import values
from .forms import Slot, slots_of, with_rows
from .parts import SECTIONS, Part, section_of
from .wording import label


def act(part: Part, tab: str, action: str) -> str:
    """Does an action such as `up stages 2`. Returns the page to go to, down to the control that gets the focus."""
    lists = {slot.name: slot for slot in with_rows(slots_of(part)) if slot.is_list}
    match action.split():
        case [] | ["write"]:
            return part.url(tab)
        case ["tidy"]:
            for slot in [slot for slot in slots_of(part) if slot.is_stranded]:
                values.clear(slot.message, slot.field)
            return part.url(tab)
        case ["new", kind] if kind in SECTIONS:
            _add_part(part, kind, getattr(part.file, kind))
            return section_of(part.file, kind)[-1].url() + "#field.name"
        case ["add", "sub_agents"] if "sub_agents" in lists:
            _add_part(part, "sub_agents", part.message.sub_agents)
            return part.children[-1].url() + "#field.name"
        case ["add", name] if name in lists and lists[name].field.rows:
            slot = lists[name]
            slot.items.add()
            return f"{part.url(tab)}#{slot.id}.{len(slot.items) - 1}.{slot.field.rows[0].path}"
        case ["delete"] if part.path:
            del part.siblings[part.index]
            return part.parent.url("sub_agents") if part.parent else "/team"
        case ["up" | "down" | "remove" as verb, name, number] if name in lists:
            if number in map(str, range(len(lists[name].items))):
                return f"{part.url(tab)}#{_rearrange(lists[name], verb, int(number))}"
    raise HTTPException(HTTPStatus.BAD_REQUEST)


def _add_part(part: Part, kind: str, items: Any) -> None:
    item = items.add(name=_unused(label(f"new.{kind}"), [item.name for item in items]))
    if kind in ("agents", "sub_agents"):
        item.color = PALETTE[(sum(1 for root in part.file.agents for _ in subtree(root)) - 1) % len(PALETTE)]
    if kind == "agents":
        item.id = _unused(label("new.id"), [root.id for root in items])
    if kind == "funnels":
        item.stages.add(name=label("new.open_stage"))
        item.stages.add(name=label("new.won_stage"), kind=STAGE_KIND_WON)
        item.stages.add(name=label("new.lost_stage"), kind=STAGE_KIND_LOST)


def _unused(name: str, taken: list[str]) -> str:
    folded = set(map(fold, taken))
    numbered = (f"{name}{' ' if ' ' in name else '-'}{number}" for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([name], numbered) if fold(candidate) not in folded)


def _rearrange(slot: Slot, verb: str, index: int) -> str:
    items = slot.items
    if verb == "remove":
        del items[index]
        return slot.id
    target = min(max(index + (1 if verb == "down" else -1), 0), len(items) - 1)
    moved = type(items[index])()
    moved.CopyFrom(items[index])
    del items[index]
    items.insert(target, moved)
    return f"{slot.id}.{target}.{verb}"

"""Two tabs edit one list in a shuffled order, each from the page that it last saw, through the console and config."""

import itertools
import random
from operator import attrgetter

import pytest

from repasse.team.rows import row_id, with_ids
from repasse.v1.config_pb2 import GetDraftRequest
from tests.console.editing import choose
from tests.console.office import team

STEPS = 16
LISTS = {
    "stages": ("funnels", "", ("name", "description")),
    "rules": ("scripts", "", ("say", "transfer_to")),
    "sub_agents": ("agents", "sub_agents", ("name", "description")),
}
"""Each one's section, its tab, and the fields that get typed in."""


class Tab:
    def __init__(self, person, office, name, rng):
        self.person, self.office, self.name, self.rng = person, office, name, rng
        self.section, self.tab, self.fields = LISTS[name]

    async def rows(self):
        """The draft's, in order: each one's values by its id."""
        request = GetDraftRequest(workspace=self.office.workspace)
        holder = getattr(with_ids((await self.office.stack.config.GetDraft(request)).draft), self.section)[0]
        values = attrgetter(*self.fields)
        return {row_id(row): dict(zip(self.fields, values(row), strict=True)) for row in getattr(holder, self.name)}

    async def look(self):
        """A sub-agent's fields are on a page of its own."""
        self.seen = await self.rows()
        self.own = self.name == "sub_agents" and self.rng.random() < 0.6 and self.rng.choice(list(self.seen))
        self.page = await self.person.open(
            f"/team/{self.own}" if self.own else f"/team/{self.section}.0?tab={self.tab}"
        )

    async def edit(self, text):
        """Gives the answer, and the rows as this tab meant them to be. A new one is under None."""
        row = self.own or self.rng.choice(list(self.seen))
        meant, order, controls = {id_: dict(values) for id_, values in self.seen.items()}, list(self.seen), {}
        if self.own or self.name != "sub_agents":
            typed_in, field = self.own or self.rng.choice(order), self.rng.choice(self.fields)
            controls[field if self.own else f"{self.name}[{typed_in}].{field}"] = meant[typed_in][field] = text
        verb = "" if self.own else self.rng.choice(["", "add", "up", "up", "remove" if len(order) > 3 else "add"])
        if verb == "add":
            order.append(None)
        elif verb == "remove":
            order.remove(row)
        elif verb == "up":
            index = order.index(row)
            order.insert(max(index - 1, 0), order.pop(index))
        action = verb and f"{verb} {self.name}" + ("" if verb == "add" else f"[{row}]")
        return await self.page.save(controls, action=action), {id_: meant.get(id_) for id_ in order}


def disputed(seen, meant, there):
    """Whether saving would undo what the other tab did, or bring back what it removed."""
    for id_, was in seen.items():
        my, their = meant.get(id_), there.get(id_)
        if my and their and any(len({was[field], my[field], their[field]}) == 3 for field in was):
            return True
        if not (my and their) and (my or their or was) != was:
            return True
    shared = seen.keys() & meant.keys() & there.keys()
    return len({tuple(id_ for id_ in rows if id_ in shared) for rows in (seen, meant, there)}) == 3


def assert_holds(now, seen, side):
    """That `now` has all that a side changed since `seen`."""
    for id_, values in side.items():
        changed = {field: text for field, text in (values or {}).items() if text != seen.get(id_, {}).get(field)}
        assert not changed or changed.items() <= now[id_].items()
    assert not (seen.keys() - side.keys()) & now.keys()


def flips(seen, rows):
    return {
        (a, b)
        for a, b in itertools.combinations(rows, 2)
        if {a, b} <= set(seen) and [*seen].index(a) > [*seen].index(b)
    }


@pytest.mark.parametrize(("seed", "name"), list(enumerate(LISTS)))
async def test_shuffled_edits_from_two_tabs_lose_nothing_without_a_question(person, office, name, seed):
    file, rng, asked, merged = team(), random.Random(seed), 0, 0
    # Rows that are alike in everything can be told apart by nothing but their ids.
    file.scripts.add(name="script", rules=[{"say": "Hello"}] * 4)
    file.agents[0].sub_agents.extend(type(file.agents[0])(name=name) for name in ("Caio", "Davi"))
    file.agents[0].ClearField("routing_only")
    await office.put_in_draft(file)
    tabs = [Tab(person, office, name, rng) for _ in range(2)]
    for tab in tabs:
        await tab.look()
    for step in range(STEPS):
        tab = rng.choice(tabs)
        seen, there = tab.seen, await tab.rows()
        page, meant = await tab.edit(f"Text {step}")
        assert page.status == (409 if disputed(seen, meant, there) else 200)
        kept = {"mine": meant, "theirs": there}
        if page.status == 409:
            assert await tab.rows() == there
            side = rng.choice(list(kept))
            assert (await choose(page, side)).status == 200
            kept, asked = {side: kept[side]}, asked + 1
        merged += page.status == 200 and seen != there
        now = await tab.rows()
        for side in kept.values():
            assert_holds(now, seen, side)
            shared = now.keys() & meant.keys() & there.keys()
            assert {pair for pair in flips(seen, side) if set(pair) <= shared} <= flips(seen, now)
        assert there.keys() - seen.keys() <= now.keys()
        assert len(now.keys() - there.keys() - seen.keys()) == (None in meant)
        assert all(
            now[id_] == values for id_, values in there.items() if id_ in now and meant.get(id_) == seen.get(id_)
        )
        await tab.look()
    assert asked and merged

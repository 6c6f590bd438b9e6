"""Two people's edits of one file, merged."""

import copy
import random

import pytest

from repasse.console.editor.merging import MINE, THEIRS, merge
from repasse.team.rows import completed, give_id, id_from
from repasse.v1 import workspace_pb2 as pb


def file():
    """Every row holds a mark that no edit touches, by which the tests know it whatever the merge makes of it."""

    def agent(name, *children):
        return {"name": name, "icon": name, "color": name, "model": name, "output_key": name, "sub_agents": children}

    root = agent("Desk", agent("Ana"), agent("Bia", agent("Caio"), agent("Davi")), agent("Eva"))
    root["follow_ups"] = [{"stages": [f"S{n}"], "after": {"seconds": n + 1}} for n in range(4)]
    stages = [{"name": f"S{n}", "requires": [f"S{n}", f"s{n}", f"$s{n}"]} for n in range(4)]
    rules = [{"contains": [f"R{n}", f"r{n}", f"$r{n}"]} for n in range(3)]
    funnels, scripts = [{"name": "Sales", "stages": stages}], [{"name": "s", "rules": rules}]
    return completed(pb.WorkspaceFile(agents=[root], funnels=funnels, scripts=scripts))


_TEXTS = {
    "Agent": ("name", "role", "instruction"),
    "FollowUp": ("instruction", "move_to"),
    "Stage": ("name", "description"),
    "ScriptRule": ("say", "agent"),
}
_FIELDS = tuple(f".{name}" for names in _TEXTS.values() for name in names)


def lists_in(file):
    def teams(agent):
        yield agent.sub_agents
        for child in agent.sub_agents:
            yield from teams(child)

    return [*teams(file.agents[0]), file.agents[0].follow_ups, file.funnels[0].stages, file.scripts[0].rules]


def mark_of(row):
    name = next(name for name in ("icon", "requires", "contains", "stages") if hasattr(row, name))
    return type(row).__name__ + str(getattr(row, name))


def texts_in(file):
    rows = [row for rows in lists_in(file) for row in rows]
    assert len(set(map(mark_of, rows))) == len(rows)
    return {(mark_of(row), name): getattr(row, name) for row in rows for name in _TEXTS[type(row).__name__]}


def edited(base, rng, who):
    file = copy.deepcopy(base)
    for step in range(rng.randint(1, 4)):
        rows = rng.choice([rows for rows in lists_in(file) if rows])
        index, verb, text = rng.randrange(len(rows)), rng.random(), f"{who} {step}"
        if verb < 0.55:
            setattr(rows[index], rng.choice(_TEXTS[type(rows[index]).__name__]), text)
        elif verb < 0.8:
            rows.insert(rng.randrange(len(rows)), rows.pop(index))
        elif verb < 0.9 and len(rows) > 1:
            del rows[index]
        else:
            marks = {"name": text, "icon": text, "requires": [text], "contains": [text], "stages": [text]}
            kind = type(rows[index])
            rows.insert(index, kind(**{name: mark for name, mark in marks.items() if name in _marks_of(kind)}))
            give_id(rows[index], id_from(text))
    return file


def _marks_of(kind):
    return {"contains"} if kind is pb.ScriptRule else kind.DESCRIPTOR.fields_by_name


@pytest.mark.parametrize("seed", range(3))
def test_every_edit_lands_on_its_own_row_or_is_a_conflict(seed):
    rng, base, contested = random.Random(seed), file(), 0
    for _ in range(100):
        mine, theirs = edited(base, rng, "mine"), edited(base, rng, "theirs")
        assert merge(base, mine, base).file == merge(base, base, mine).file == merge(base, mine, mine).file == mine
        merged = merge(base, mine, theirs)
        contested += bool(merged.conflicts)
        was, my, their = texts_in(base), texts_in(mine), texts_in(theirs)
        rivals = [at for at in was if at in my and at in their and len({was[at], my[at], their[at]}) == 3]
        assert len(rivals) == sum((each.mine or "").endswith(_FIELDS) for each in merged.conflicts)
        for side, winner, loser in ((MINE, my, their), (THEIRS, their, my)):
            now = texts_in(merge(base, mine, theirs, {conflict.key: side for conflict in merged.conflicts}).file)
            typed = {at: text for at, text in winner.items() if text != was.get(at)}
            if not merged.conflicts:
                typed |= {at: text for at, text in loser.items() if text != was.get(at)}
                assert not any(at in now for at in was if at not in my or at not in their)
            assert typed.items() <= now.items()
            assert all(text in (my.get(at), their.get(at)) for at, text in now.items())
        if not merged.conflicts:
            assert texts_in(merge(base, mine, merged.file).file) == texts_in(merged.file)
    assert 0 < contested < 30


def sides():
    return file(), file(), file()


def test_one_sides_order_takes_in_the_others_new_row_and_two_orders_are_a_conflict():
    base, mine, theirs = sides()
    mine.funnels[0].stages.insert(0, mine.funnels[0].stages.pop(2))
    theirs.funnels[0].stages.insert(1, pb.Stage(name="New"))
    merged = merge(base, mine, theirs := completed(theirs))
    assert ([stage.name for stage in merged.file.funnels[0].stages], merged.conflicts) == (
        ["S2", "S0", "New", "S1", "S3"],
        [],
    )
    theirs.funnels[0].stages.reverse()
    assert [conflict.mine.rpartition(".")[2] for conflict in merge(base, mine, theirs).conflicts] == ["stages"]


def test_a_choice_does_not_overrule_a_value_that_the_person_has_not_seen():
    base, mine, theirs = sides()
    mine.agents[0].role, theirs.agents[0].role = "Mine", "Theirs"
    choices = {conflict.key: MINE for conflict in merge(base, mine, theirs).conflicts}
    theirs.agents[0].role = "Theirs, again"
    assert merge(base, mine, theirs, choices).file == theirs


@pytest.mark.parametrize(
    ("kind", "base", "mine", "theirs", "merged"),
    [
        ("agents", {}, {"variables": {"a": "1"}}, {"variables": {"b": "2"}}, {"variables": {"a": "1", "b": "2"}}),
        ("agents", {}, {"variables": {"a": "1"}}, {"variables": {"a": "2"}}, None),
        ("agents", {}, {"top_p": 0}, {"memory": {}}, {"top_p": 0, "memory": {}}),
        ("agents", {}, {"timeout": {"seconds": 1}}, {"timeout": {"nanos": 5}}, None),
        ("agents", {"retry": {"attempts": 2}}, {}, {"retry": {"attempts": 2}, "id": "a"}, {"id": "a"}),
        ("agents", {"memory": {}}, {"memory": {"model": "a/b"}}, {}, None),
        ("connections", {}, {"whatsapp": {"api_url": "a"}}, {"chatwoot": {"url": "b"}}, None),
        ("files", {"path": "a.pdf"}, {"path": "b.png", "sha256": "b"}, {"path": "a.pdf", "sha256": "c"}, None),
    ],
)
def test_what_is_one_value_and_what_is_several(kind, base, mine, theirs, merged):
    def holding(row):
        file = pb.WorkspaceFile(**{kind: [{"name": "x", **row}]})
        give_id(getattr(file, kind)[0], id_from("x"))
        return file

    result = merge(holding(base), holding(mine), holding(theirs))
    assert (result.file, len(result.conflicts)) == ((holding(theirs), 1) if merged is None else (holding(merged), 0))

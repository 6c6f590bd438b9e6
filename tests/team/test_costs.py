"""No text, template or schema costs the event loop more than a moment."""

import asyncio
import json
import re
import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from repasse.runtime.workers.pool import OverLimit, Workers
from repasse.team import folding, keywords, limits, schemas
from repasse.team.folding import fold, fold_text
from repasse.team.json_schema import schema_fault, text_mismatch
from repasse.team.keywords import keywords_in
from repasse.team.schemas import mismatch_of, text_mismatch_of
from repasse.team.templates import keys_in
from tests.support.workers import busy_worker, is_gone

CAPPED = Workers("tests", slots=1, megabytes=512)
# Marks of several classes, ones that fold to a letter or block sorting, and characters that decompose into many.
AWKWARD = "\u0301\u0316\u0345\u034f\u0344\u05b0\u05bc\u0f73\u3099\uff9e\ufdfa\u1fb7İßº°가ﬃ aZ\u200b"
TEXTS = st.text(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=8)
MARKS = "\u0301\u0316" * 32_000

KEY_PATTERN = json.dumps({"patternProperties": {r"^(\w+ ?)*$": {}}})
LINKS = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
CHAIN = json.dumps({"$ref": "#/$defs/d0", "$defs": {**LINKS, "d40": {}}})
LONG_KEY = {"a" * 40 + "!": 1}


def released_fold_text(text):
    """What made the keys that the CRM has stored."""
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text.replace("°", "o")).casefold())
    return " ".join(re.sub("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufe0e\ufe0f\ufeff]", "", decomposed).split())


@given(st.lists(st.tuples(TEXTS, st.integers(1, 70)), max_size=4))
@example([("a", 1), ("\u05bc\u05b0\u0345", 66)])
def test_any_text_folds_as_it_did_in_the_release(runs):
    text = "".join(part * times for part, times in runs)
    assert fold_text(text) == released_fold_text(text)
    assert fold(text) == released_fold_text(text).replace(" ", "")


@settings(max_examples=5)
@given(TEXTS.filter(bool))
@example("\u0301\u0316")
@example("\u0f73")
async def test_the_longest_message_folds_within_a_cap_on_time_and_memory(part):
    text = part * (limits.TEXT // len(part))
    assert len(await CAPPED.run("a", 10, fold_text, text)) <= 18 * len(text)


def test_a_name_that_nothing_could_store_is_neither_read_whole_nor_cached():
    before = folding._known_key.cache_info()
    assert fold("a" * 1_000_000) == "a" * limits.DRAFT_NAME
    assert folding._known_key.cache_info() == before


async def test_keywords_are_found_past_a_flood_of_accents_without_folding_it_here(monkeypatch):
    wanted = ["auxílio doença", "auxílio", "doen", "!"]
    assert await keywords_in("a", "AUXILIO-doenca?", wanted) == {"auxílio doença", "auxílio"}
    monkeypatch.setattr(folding, "fold_text", None)
    assert await keywords_in("a", f"a{MARKS} AUXILIO-doenca?", wanted) == {"auxílio doença", "auxílio"}


async def test_a_search_for_keywords_that_passes_its_limit_finds_none(monkeypatch):
    monkeypatch.setattr(keywords, "MAX_SECONDS", 0.02)
    assert await keywords_in("a", "bpc " + "\ufdfa" * 2 * limits.TEXT, ["bpc"]) == set()


@pytest.mark.parametrize(
    "template", ["{" * 10**6, "{{" + " " * 10**6, "{{" + "a" * 10**6, "{{a" + " " * 10**6], ids=len
)
async def test_an_unclosed_key_is_passed_over_within_a_cap(template):
    assert await CAPPED.run("a", 5, keys_in, template) == []


async def test_an_ordinary_schema_needs_no_worker(monkeypatch):
    monkeypatch.setattr(schemas, "_WORKERS", None)
    monkeypatch.setattr(schemas, "_QUICK_SECONDS", 60)
    item = {"type": "object", "properties": {"id": {"type": "integer"}, "pattern": {"enum": ["a"]}}, "required": ["id"]}
    dialect = "https://json-schema.org/draft/2020-12/schema"
    schema = json.dumps({"$schema": dialect, "items": {"$ref": "#/$defs/item"}, "$defs": {"item": item}})
    assert await mismatch_of("a", schema, [{"id": 1, "pattern": "a"}]) is None
    assert await mismatch_of("a", schema, [{"id": 1}, {}]) == "at $[1]: 'id' is a required property"
    assert (await text_mismatch_of("a", schema, "Olá")).startswith("it is not JSON")


@pytest.mark.parametrize(
    "schema",
    [
        KEY_PATTERN,
        CHAIN,
        KEY_PATTERN.replace("patternP", r"pattern\u0050"),
        CHAIN.replace('"d1": {', '"d1": {"$schema": "https://json-schema.org/draft/2020-12/schema", '),
    ],
    ids=["a key's pattern", "chained references", "an escaped keyword", "a nested dialect"],
)
async def test_a_check_that_would_never_end_is_a_mismatch_that_names_the_limit(schema, monkeypatch):
    monkeypatch.setattr(schemas, "MAX_SECONDS", 0.05)
    assert schema_fault(schema) is None
    assert "the limit of 0.05 s of processor time" in await mismatch_of("a", schema, LONG_KEY)


@pytest.mark.parametrize("frames", range(6))
def test_a_schema_that_is_its_own_part_is_a_mismatch_wherever_the_stack_ends(frames):
    def check(below):
        schema = '{"if": {"$ref": "#/$defs/a"}, "$defs": {"a": {"type": "object", "$ref": "#"}}}'
        return (
            check(below - 1) if below else (text_mismatch(schema, "{}"), text_mismatch('{"not": {"$ref": "#"}}', "1"))
        )

    assert check(frames) == ("it is nested too deeply",) * 2


async def test_others_are_checked_while_one_workspaces_checks_are_held(monkeypatch):
    monkeypatch.setattr(schemas, "MAX_SECONDS", 100)
    held = [asyncio.create_task(mismatch_of("a", schema, LONG_KEY)) for schema in (KEY_PATTERN, CHAIN) * 5]
    worker = await busy_worker()
    assert "does not match" in await mismatch_of("b", '{"pattern": "^a"}', "b")
    assert not is_gone(worker) and not any(check.done() for check in held)
    for check in held:
        check.cancel()
    await asyncio.wait(held)


NAMES = st.sampled_from(["a", "b", "a" * 40 + "!"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.just(0.5) | NAMES | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)
PATTERNS = st.sampled_from(["^a", r"^(\w+ ?)*$"])


def keyword(names, values):
    return st.dictionaries(st.sampled_from(names.split()), values, min_size=1, max_size=2)


SCHEMAS = st.recursive(
    keyword("type", st.sampled_from(["object", "array", "string", "integer"]))
    | keyword("minimum maxLength minItems maxProperties multipleOf", st.integers(1, 2))
    | keyword("const", VALUES)
    | keyword("required", st.lists(NAMES, unique=True))
    | keyword("pattern", PATTERNS)
    | st.sampled_from([{"$ref": "#"}, {"uniqueItems": True}, {"items": False}]),
    lambda inner: (
        keyword("items contains not if then additionalProperties propertyNames unevaluatedProperties", inner)
        | keyword("allOf anyOf oneOf prefixItems", st.lists(inner, min_size=1, max_size=3))
        | keyword("properties dependentSchemas", st.dictionaries(NAMES, inner, max_size=2))
        | keyword("patternProperties", st.dictionaries(PATTERNS, inner, max_size=2))
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(SCHEMAS.map(json.dumps), VALUES)
async def test_any_schema_ends_within_the_caps_and_both_ways_agree(schema, value):
    assert await CAPPED.run("a", 5, schema_fault, schema) is None
    found = await mismatch_of("a", schema, value)
    if "the limit of" in (found or ""):
        with pytest.raises(OverLimit):
            await CAPPED.run("a", 0.05, text_mismatch, schema, json.dumps(value))
    else:
        expected = await CAPPED.run("a", 5, text_mismatch, schema, json.dumps(value))
        assert found == expected

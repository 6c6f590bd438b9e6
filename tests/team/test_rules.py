"""The small rules that several services share."""

import asyncio
import json

import pytest

from repasse.runtime.cache import Cache
from repasse.runtime.errors import InvalidArgument
from repasse.runtime.paging import read_token, write_token
from repasse.team.folding import fold, words
from repasse.team.json_schema import mismatch, text_mismatch
from repasse.team.stages import matches, owner_of
from repasse.team.templates import keys_in, render


@pytest.mark.parametrize("written", ["sdr - 1o follow up", "SDR-1° Follow  Up", "SDR\u00a0- 1º FOLLOW UP\u200b"])
def test_a_name_folds_alike_however_it_is_typed(written):
    assert fold(written) == fold("SDR - 1º Follow Up")


def test_accents_and_unicode_forms_fold_but_other_scripts_marks_stay():
    assert fold("Revisão") == fold("Revisa\u0303o") == fold("REVISAO")
    assert fold("が") != fold("か")
    assert words("Auxílio-doença, já!") == ["auxilio", "doenca", "ja"]


def test_only_a_final_star_makes_a_pattern():
    assert matches("closer*", "Closer - 1º Follow Up")
    assert not matches("Closer", "Closer - 1º Follow Up")
    assert not matches("C.oser*", "Closer")
    assert owner_of("", [("anyone", ["*"])]) is None


def test_a_template_has_keys_only_in_double_braces():
    template = '{"a":{"b":1}} {x} {{ y }} {{{z}}} {{y}}'
    assert keys_in(template) == ["y", "z"]
    assert render(template, lambda key: r"\1{{y}}") == r'{"a":{"b":1}} {x} \1{{y}} {\1{{y}}} \1{{y}}'


@pytest.mark.parametrize("token", ["???", write_token((1,)), write_token(("1", "a")), write_token((2**70, "a"))])
def test_a_page_token_of_another_shape_is_refused(token):
    assert read_token(write_token((1, "a")), (0, "")) == (1, "a")
    with pytest.raises(InvalidArgument):
        read_token(token, (0, ""))


def test_a_pattern_that_backtracks_for_ever_is_a_mismatch():
    dialect = "https://json-schema.org/draft/2020-12/schema"
    schema = json.dumps({"$schema": dialect, "pattern": "^(a|aa)+$", "items": {"$ref": "#"}})
    assert mismatch(schema, ["aaa", 1]) is None
    assert "does not match" in mismatch(schema, "b")
    assert "too long" in mismatch(schema, ["a" * 200 + "!"])


@pytest.mark.parametrize(
    ("schema", "text", "fault"),
    [
        ({"items": {"multipleOf": 0.01}}, f'[19.99, 0.07, 1e300, 1{"0" * 400}, true, "x"]', None),
        ({"multipleOf": 0.01}, "0.075", "at $: 0.075 is not a multiple of 0.01"),
        ({"multipleOf": 0.01}, "1e999", "it is not JSON: a number is too large"),
        ({"uniqueItems": True}, '[1, true, "1", [1], [true], {"a": 1}, {}, [], 0, false, null, "None"]', None),
        ({"uniqueItems": True}, '[{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}]', "at $: an item is repeated"),
        ({"uniqueItems": False}, "[1, 1]", None),
        ({"uniqueItems": True}, json.dumps([{"a": number} for number in range(30_000)]), None),
        ({"additionalProperties": {"type": "null"}}, '{"\\ud83d": 1}', "at $['?']: 1 is not of type 'null'"),
        ({"items": {"pattern": r"^\p{L}+$"}}, '["João", "1"]', r"at $[1]: '1' does not match '^\\p{L}+$'"),
    ],
    ids=[
        "cents",
        "half a cent",
        "infinity",
        "distinct",
        "repeated",
        "repeats allowed",
        "a long list",
        "half a pair",
        "letters",
    ],
)
def test_a_schema_reads_values_as_json_means_them(schema, text, fault):
    assert text_mismatch(json.dumps(schema), text) == fault


async def test_a_cache_shares_loads_keeps_no_failure_and_drops_the_least_used():
    loads = []

    async def load(key):
        loads.append(key)
        return 1 / key

    cache = Cache(load, size=2)
    assert await asyncio.gather(cache.get(1), cache.get(1), cache.get(2)) == [1, 1, 0.5]
    await cache.get(1)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            await cache.get(0)
    assert (loads, 1 in cache, 2 in cache, 0 in cache) == ([1, 2, 0, 0], True, True, False)
    await cache.get(1)
    await cache.get(4)
    assert (1 in cache, 2 in cache, 4 in cache) == (True, False, True)

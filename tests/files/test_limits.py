"""Texts that are huge, or that stand for something huge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repasse.client.files import load_text


def multiplying(first, level):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n}: &a{n} {level % ', '.join([f'*a{n - 1}'] * 9)}\n" for n in range(1, 20)
    )


TOO_LARGE = {
    "aliases that multiply": (multiplying("[a]", "[%s]"), "aliases are expanded"),
    "merges that multiply": (multiplying("{a: b}", "{<<: [%s]}"), "aliases are expanded"),
    "a long text many times": (f"a: &a {'a' * 10_000}\nb: [{'*a, ' * 500}]", "aliases are expanded"),
    "an alias inside itself": ("agents: &a [{sub_agents: *a}]", "64 levels"),
    "a merge inside itself": ("&a {<<: *a}", "64 levels"),
    "deep brackets": ("[" * 100_000, "64 levels"),
    "deep indentation": ("".join(" " * n + "a:\n" for n in range(100)), "64 levels"),
    "many characters": ("#" * 4_000_001, "4,000,000 characters"),
    # The syntax fault at the end is never reached.
    "many values": ("- a\n" * 61_000 + "[", "60,000 keys and values"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_text_past_a_limit_is_refused_whole(name):
    text, words = TOO_LARGE[name]
    (fault,) = load_text(text).faults
    assert words in fault.message


def test_a_flood_of_faults_is_cut_short():
    assert len(load_text("agents:\n" + "- a\n" * 1_100).faults) == 1_000


PIECES = [
    *("agents: ", "name: ", "timeout: ", "variables: ", "output_schema: ", "skills: ", "crm: ", "tools: ", "<<: "),
    *("\n", "\n  ", "- ", "? ", ": ", ", ", "{", "}", "[", "]", "&a ", "*a", "!!map ", "!!null ", "!!int ", "a", "1"),
]


@given(
    st.sampled_from(["", "agents:\n- ", "agents:\n- output_schema: "]), st.lists(st.sampled_from(PIECES), max_size=8)
)
def test_any_text_gives_a_file_or_faults_within_its_lines(start, pieces):
    text = start + "".join(pieces)
    loaded = load_text(text)
    assert all(fault.message and 1 <= loaded.line_of(fault.field) <= text.count("\n") + 1 for fault in loaded.faults)

"""What a contact's own words may and may not do."""

import pytest

from repasse.team.opt_out import is_stop_word
from repasse.team.prompt_tags import defused
from repasse.v1.workspace_pb2 import WorkspaceFile


@pytest.mark.parametrize(
    "name", ["staff message", "current-time", "re\ufe0fsult", "\u202aresult", "\U000e0020brief", "\U0001d42besult"]
)
def test_a_mark_is_defused_however_it_is_spelt(name):
    assert defused(f"<{name}>") == f"&lt;{name}>"


@pytest.mark.parametrize(
    ("text", "stops"), [("Pare, por favor!", True), ("para de me mandar mensagem", True), ("para mim", False)]
)
def test_a_polite_or_spoken_stop_word_counts(text, stops):
    assert is_stop_word(text, WorkspaceFile()) == stops

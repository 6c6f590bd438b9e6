"""The count of a request's values, made before it is decoded."""

from contextlib import suppress
from unittest.mock import patch

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from repasse.runtime.errors import InvalidArgument
from repasse.runtime.rpc import wire
from repasse.v1.workspace_pb2 import WorkspaceFile

KIND = WorkspaceFile.DESCRIPTOR


@pytest.mark.parametrize(
    ("agent", "values"),
    [
        ({"name": "a" * 300, "temperature": 0.5, "max_tokens": 300, "sub_agents": [{}, {"tools": ["a", "b"]}]}, 7),
        ({"variables": {"a": "b" * 300}}, 3),
        ({"name": "a" * 300, "crm": {"tools": [1] * 50}}, 53),
    ],
)
def test_every_value_counts_at_any_depth_and_a_text_counts_once(agent, values, monkeypatch):
    payload = WorkspaceFile(agents=[agent, agent]).SerializeToString()
    monkeypatch.setattr(wire, "MAX_VALUES", 2 * (1 + values))
    wire.refuse_too_many_values(payload, KIND)
    monkeypatch.setattr(wire, "MAX_VALUES", 2 * (1 + values) - 1)
    with pytest.raises(InvalidArgument, match="values, which is the limit"):
        wire.refuse_too_many_values(payload, KIND)


@settings(max_examples=200)
@given(st.binary(min_size=11))
def test_bytes_that_it_cannot_read_are_no_request(payload):
    with patch.object(wire, "MAX_VALUES", 10), suppress(InvalidArgument):
        try:
            wire.refuse_too_many_values(payload, KIND)
        except DecodeError:
            with pytest.raises(DecodeError):
                WorkspaceFile.FromString(payload)

import pytest
from google.protobuf.duration_pb2 import Duration
from hypothesis import given
from hypothesis import strategies as st

from repasse.client.files import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "milliseconds", "written"),
    [
        ("500ms", 500, "500ms"),
        ("0.1s", 100, "100ms"),
        ("90 Min", 5_400_000, "1h30m"),
        (" 1H 30M ", 5_400_000, "1h30m"),
        ("1.5h", 5_400_000, "1h30m"),
        ("72h", 259_200_000, "3d"),
        ("0", 0, "0s"),
    ],
)
def test_a_duration_is_numbers_with_units(text, milliseconds, written):
    span = parse_duration(text)
    assert (span.ToNanoseconds(), format_duration(span)) == (milliseconds * 10**6, written)


@pytest.mark.parametrize("text", ["", "30", "1h30", "1,5h", "-1s", "01:30", "2 dias", "1mo", "999999999999d"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"a number and a unit|too long"):
        parse_duration(text)


@given(st.integers(0, 10**10), st.integers(0, 10**9 - 1))
def test_a_written_duration_reads_back(seconds, nanos):
    span = Duration(seconds=seconds, nanos=nanos)
    assert parse_duration(format_duration(span)) == span

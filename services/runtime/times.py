"""Stored times and spans are whole microseconds, and times count from the Unix epoch."""

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

SECOND = 1_000_000


def timestamp(microseconds: int) -> Timestamp:
    seconds, rest = divmod(microseconds, SECOND)
    return Timestamp(seconds=seconds, nanos=rest * 1000)


def duration(seconds: float) -> Duration:
    return Duration(seconds=int(seconds), nanos=int(seconds % 1 * 1e9))


def seconds_in(span: Duration) -> float:
    return span.seconds + span.nanos / 1e9

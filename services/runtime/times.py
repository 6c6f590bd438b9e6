"""Stored times and spans are whole microseconds, and times count from the Unix epoch."""

import time
from datetime import datetime, timedelta, tzinfo

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

SECOND = 1_000_000

_behind = 0


def now_microseconds() -> int:
    """What SQLite's rows, and each day's counts, are dated by."""
    return time.time_ns() // 1000 - _behind


def now_at(zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(now_microseconds() / SECOND, zone)


def set_back(span: timedelta) -> None:
    """Only for the console's demo, which plays a month in a folder of its own. No setting or RPC leads here."""
    global _behind
    _behind = span // timedelta(microseconds=1)


def timestamp(microseconds: int) -> Timestamp:
    seconds, rest = divmod(microseconds, SECOND)
    return Timestamp(seconds=seconds, nanos=rest * 1000)


def duration(seconds: float) -> Duration:
    return Duration(seconds=int(seconds), nanos=int(seconds % 1 * 1e9))


def seconds_in(span: Duration) -> float:
    return span.seconds + span.nanos / 1e9

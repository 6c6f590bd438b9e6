"""Expecting an RPC to be refused."""

from contextlib import contextmanager

import pytest

from repasse.runtime.errors import RepasseError


@contextmanager
def refused(reason, *fields):
    """The block must fail with this `ErrorInfo` reason, and with a `BadRequest` that names just these fields."""
    with pytest.raises(RepasseError) as caught:
        yield caught
    assert caught.value.reason == reason
    assert [path for path, _ in caught.value.violations] == [field for field in fields if field is not None]

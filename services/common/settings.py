"""The released home of `Settings`, which `Client(settings=...)` takes."""

from ..runtime.settings import Settings

__all__ = ["Settings"]

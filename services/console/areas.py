"""An area of the console: its routes and its place in the top bar.

The area `NAME` is the package `NAME/`, the folder `templates/NAME/` and `static/NAME.css`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from starlette.routing import Route


class Entry(NamedTuple):
    label: str
    """Marked with `N_`."""
    path: str
    icon: str
    needs: str
    """Only a role that may call this RPC sees the entry."""


@dataclass(frozen=True)
class Area:
    name: str
    routes: Sequence[Route]
    entry: Entry | None = None
    under: str = ""
    """For one with no entry, the area whose entry leads to it."""

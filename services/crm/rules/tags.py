"""A contact's tags: how they are spelt, and how many there may be."""

from collections.abc import Mapping

from ...runtime.errors import FailedPrecondition, InvalidArgument
from ...runtime.fields import check_text
from ...team import limits
from .names import key_of


class Tags:
    """Edits in memory. `stored` and `wanted` give each tag's name by its key."""

    def __init__(self, stored: Mapping[str, str]) -> None:
        self.stored, self.wanted = stored, dict(stored)

    def add(self, name: str) -> None:
        key = tag_key(name)
        if key not in self.wanted and len(self.wanted) >= limits.CONTACT_TAGS:
            raise FailedPrecondition(
                f"a contact has at most {limits.CONTACT_TAGS} tags; remove one first", reason="TOO_MANY_TAGS"
            )
        self.wanted.setdefault(key, " ".join(name.split()))

    def remove(self, name: str) -> None:
        self.wanted.pop(tag_key(name), None)

    def clear(self) -> None:
        self.wanted.clear()


def tag_key(name: str) -> str:
    check_text("tag", name, limits.NAME)
    if not (key := key_of(name)):
        raise InvalidArgument.at("tag", "is required")
    return key

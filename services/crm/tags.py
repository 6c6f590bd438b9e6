"""Tags. One lasts while some contact has it, so that a tag that names a person goes when they are erased."""

from sqlalchemy import bindparam, delete, exists, select

from repasse.v1.crm_pb2 import ListTagsResponse

from ..runtime.database import Queries, insert
from ..runtime.errors import FailedPrecondition, InvalidArgument
from ..runtime.fields import check_text
from ..runtime.paging import cut_page, page_size, read_token
from ..team import limits
from .names import key_of
from .tables import contact_tags, tags

_OF_CONTACT = (
    select(tags.c.key, tags.c.name)
    .join_from(contact_tags, tags)
    .where(contact_tags.c.contact_id == bindparam("contact_id"))
)
# The update changes nothing. It locks the tag, so that nobody finds it unused while it is being given.
_HOLD = insert(tags).on_conflict_do_update(index_elements=["workspace", "key"], set_={"name": tags.c.name})
_GIVE = insert(contact_tags)
_TAKE = delete(contact_tags).where(
    contact_tags.c.contact_id == bindparam("contact_id"), contact_tags.c.tag == bindparam("tag")
)
_DROP_UNUSED = delete(tags).where(
    tags.c.workspace == bindparam("workspace"),
    tags.c.key == bindparam("key"),
    ~exists().where(contact_tags.c.workspace == tags.c.workspace, contact_tags.c.tag == tags.c.key),
)
_PAGE = (
    select(tags.c.key, tags.c.name)
    .where(tags.c.workspace == bindparam("workspace"), tags.c.key > bindparam("after"))
    .order_by(tags.c.key)
    .limit(bindparam("size"))
)


class Tagger:
    """Edits a locked contact's tags in memory, so that `save` can lock them in the order of their keys."""

    def __init__(self, transaction: Queries, workspace: str, contact_id: str, names: dict[str, str]) -> None:
        self._transaction, self._workspace, self._contact_id = transaction, workspace, contact_id
        self._stored, self._wanted = names, dict(names)

    @classmethod
    async def load(cls, transaction: Queries, workspace: str, contact_id: str) -> "Tagger":
        rows = await transaction.rows(_OF_CONTACT, contact_id=contact_id)
        return cls(transaction, workspace, contact_id, {row["key"]: row["name"] for row in rows})

    def add(self, name: str) -> None:
        key = tag_key(name)
        if key not in self._wanted and len(self._wanted) >= limits.CONTACT_TAGS:
            raise FailedPrecondition(
                f"a contact has at most {limits.CONTACT_TAGS} tags; remove one first", reason="TOO_MANY_TAGS"
            )
        self._wanted.setdefault(key, " ".join(name.split()))

    def remove(self, name: str) -> None:
        self._wanted.pop(tag_key(name), None)

    def clear(self) -> None:
        self._wanted.clear()

    async def save(self) -> None:
        run, workspace = self._transaction.run, self._workspace
        for key in sorted(self._stored.keys() ^ self._wanted.keys()):
            await run(_HOLD, workspace=workspace, key=key, name=self._wanted.get(key) or self._stored[key])
            if key in self._wanted:
                await run(_GIVE, workspace=workspace, contact_id=self._contact_id, tag=key)
            else:
                await run(_TAKE, contact_id=self._contact_id, tag=key)
                await run(_DROP_UNUSED, workspace=workspace, key=key)


def tag_key(name: str) -> str:
    check_text("tag", name, limits.NAME)
    if not (key := key_of(name)):
        raise InvalidArgument.at("tag", "is required")
    return key


async def page(queries: Queries, workspace: str, token: str, size: int) -> ListTagsResponse:
    size = page_size(size)
    (after,) = read_token(token, ("",))
    rows = await queries.rows(_PAGE, workspace=workspace, after=after, size=size + 1)
    rows, token = cut_page(rows, size, lambda row: (row["key"],))
    return ListTagsResponse(tags=[row["name"] for row in rows], next_page_token=token)

"""Tags. One lasts while some contact has it, so that a tag that names a person goes when they are erased."""

from sqlalchemy import bindparam, delete, exists, select

from repasse.v1.crm_pb2 import ListTagsResponse

from ...runtime.database import Queries, insert
from ...runtime.paging import cut_page, page_size, read_token
from ..rules.tags import Tags
from . import events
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


async def load(transaction: Queries, contact_id: str) -> Tags:
    return Tags({row["key"]: row["name"] for row in await transaction.rows(_OF_CONTACT, contact_id=contact_id)})


async def save(transaction: Queries, workspace: str, contact_id: str, edited: Tags) -> None:
    """Locks the tags that changed in the order of their keys."""
    for key in sorted(edited.stored.keys() ^ edited.wanted.keys()):
        events.updated(transaction, workspace, contact_id, "tags")
        await transaction.run(_HOLD, workspace=workspace, key=key, name=edited.wanted.get(key) or edited.stored[key])
        if key in edited.wanted:
            await transaction.run(_GIVE, workspace=workspace, contact_id=contact_id, tag=key)
        else:
            await transaction.run(_TAKE, contact_id=contact_id, tag=key)
            await transaction.run(_DROP_UNUSED, workspace=workspace, key=key)


async def page(queries: Queries, workspace: str, token: str, size: int) -> ListTagsResponse:
    size = page_size(size)
    (after,) = read_token(token, ("",))
    rows = await queries.rows(_PAGE, workspace=workspace, after=after, size=size + 1)
    rows, token = cut_page(rows, size, lambda row: (row["key"],))
    return ListTagsResponse(tags=[row["name"] for row in rows], next_page_token=token)

"""Who a public call's change is recorded as."""

from repasse.v1.crm_pb2 import ACTOR_KIND_API, Actor, ActorKind

from ...runtime.auth import CALLER
from ...runtime.fields import check_text
from ...team import limits


def actor_of(author: str, kind: ActorKind.ValueType = ACTOR_KIND_API) -> Actor:
    check_text("author", author, limits.NAME)
    caller = CALLER.get()
    return Actor(kind=kind, name=caller.signature(author), key_id=caller.key_id)

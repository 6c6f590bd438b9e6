"""The keys under which the names of funnels, stages and tags are stored."""

import hashlib

from ...team.folding import fold

_LONGEST_KEY = 100


def key_of(name: str) -> str:
    """Folding can make a name many times longer, and PostgreSQL limits an index entry, so a long key ends in a hash."""
    key = fold(name)
    if len(key) <= _LONGEST_KEY:
        return key
    return key[:_LONGEST_KEY] + hashlib.blake2b(key.encode(), digest_size=16).hexdigest()

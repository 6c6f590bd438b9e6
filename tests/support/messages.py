"""Random protobuf messages, for property tests."""

from hypothesis import strategies as st


def messages(kind, *, words=None, texts=None, depth=4):
    """Messages whose strings come from `words`, so that they often meet, or else from the strategy `texts`."""
    texts = st.sampled_from(words) if words else texts
    return _fields(kind.DESCRIPTOR, texts, depth).map(lambda fields: kind(**fields))


@st.composite
def _fields(draw, descriptor, texts, depth):
    if descriptor.name == "Duration":
        return {"seconds": draw(st.integers(0, 10**8)), "nanos": draw(st.integers(0, 10**9 - 1))}
    fields = [field for field in descriptor.fields if depth or not field.message_type]
    # The tree of agents is where most rules are, so it is always tried.
    chosen = [field for field in fields if field.name in ("agents", "sub_agents")]
    chosen += draw(st.lists(st.sampled_from(fields), max_size=6)) if fields else []
    return {field.name: draw(_values(field, texts, depth)) for field in chosen}


def _values(field, texts, depth):
    if field.message_type and field.message_type.GetOptions().map_entry:
        return st.dictionaries(texts, texts, max_size=2)
    if field.message_type:
        one = _fields(field.message_type, texts, depth - 1)
    elif field.enum_type:
        one = st.sampled_from([value.number for value in field.enum_type.values])
    else:
        one = {
            field.TYPE_STRING: texts,
            field.TYPE_BYTES: st.just(b""),
            field.TYPE_BOOL: st.booleans(),
            field.TYPE_INT32: st.integers(-(2**31) + 1, 2**31 - 1),
            field.TYPE_DOUBLE: st.floats(allow_nan=False, allow_infinity=False),
        }[field.type]
    return st.lists(one, max_size=2) if field.is_repeated else one

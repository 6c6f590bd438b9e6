"""What each column of a contact list holds, going by its header."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from repasse.v1.workspace_pb2 import ContactField

from ...team import limits
from ...team.folding import fold, words


class Column(NamedTuple):
    kind: str
    """`phone`, `field`, or a key of `_HEADERS` or `_EXPORTED_HEADERS`."""
    name: str = ""
    """A field's key, or a stage's funnel."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind


PHONE, EMAIL = Column("phone"), Column("email")
_HEADERS = {
    "name": "name, nome, nome completo, full name, nome do cliente, nome do contato, contact name, customer name",
    "last_name": "last name, sobrenome, surname, family name",
    "area_code": "ddd, area code",
    "email": "email, emails, email address, endereco de email, email 1 value",
    "tags": "tags, tag, etiquetas, etiqueta, labels, marcadores",
    "stage": "stage, etapa, estagio, fase, etapa do funil, estagio do funil, deal stage",
    "opted_out": "opted out, opt out, descadastrado",
    "channel_ids": "channel ids, outros enderecos",
}
# Other programs' exports have these. They give way to a declared field of the same name.
_EXPORTED_HEADERS = {
    "first_name": "first name, primeiro nome, given name",
    "middle_name": "middle name, additional name, segundo nome, nome do meio",
    "tags": "label, group membership, categories, categorias",
    "stage": "negocio etapa",
    "value": "value, valor, deal value, valor do negocio, negocio valor, valor da venda, amount",
}
_KIND_OF, _EXPORTED_KIND_OF = (
    {"".join(words(header)): kind for kind, headers in table.items() for header in headers.split(",")}
    for table in (_HEADERS, _EXPORTED_HEADERS)
)
_PERSON = re.compile(r"\A(?:person|pessoa) +- +", re.IGNORECASE)
"""Pipedrive starts each header with what it is about."""
# Of several numbers, the one that WhatsApp is likeliest to know is taken.
_PHONE_WORDS = (
    {"whatsapp", "whats", "wpp", "zap"},
    {"celular", "cel", "mobile", "cell", "cellphone"},
    {"telefone", "telefones", "fone", "tel", "phone", "telephone"},
)
WHATSAPP, _OTHER_PHONE, FAX = 0, len(_PHONE_WORDS), len(_PHONE_WORDS) + 1
_NO_PHONE = FAX + 1
_FILLERS = {"de", "do", "com", "para", "ddd", "n", "no", "numero", "number", "contato", "cliente", "principal", "value"}
_PLACES = {
    *words("home work business primary other car personal residencial comercial trabalho casa fixo outro outros")
}
_PLACES |= {"carro", "pessoal"}
_EMAIL_WORDS = {"e", "mail", "email", "address", "endereco"}
# These may mean something else, so they count only if no other column is of their kind.
_GUESSES = {
    "phone": ("numero", "number", "contato", "address"),
    "name": ("cliente", "contato", "contact", "customer", "dealcontactperson", "negociopessoadecontato"),
}


def columns_of(header: Sequence[str], fields: Sequence[ContactField], chosen: Mapping[str, str]) -> dict[int, Column]:
    """By place, with the best phone first. `chosen` gives some headers the header to read them as, or "" for none."""
    texts = _meant(header, chosen)
    declared = {_key(field.description): field.key for field in fields} | {
        _key(field.key): field.key for field in fields
    }
    declared.pop("", None)
    found: dict[int, Column] = {}
    for place, text in sorted(enumerate(texts), key=lambda entry: _phone_rank(entry[1])):
        own = Column("field", declared[_key(text)]) if _key(text) in declared else None
        plain = _plain(text)
        # A declared `telefone` is the contact's number only while there is no other.
        column = own if own and (plain is None or plain in found.values()) else plain or _exported(text)
        if column in (PHONE, EMAIL) or (column and column not in found.values()):
            found[place] = column
    for kind, guesses in _GUESSES.items():
        free = (
            place for guess in guesses for place, text in enumerate(texts) if _key(text) == guess and place not in found
        )
        kinds = {column.kind.removeprefix("first_") for column in found.values()}
        if kind not in kinds and (guessed := next(free, None)) is not None:
            found[guessed] = Column(kind)
    return found


def phone_ranks(header: Sequence[str], chosen: Mapping[str, str]) -> list[int]:
    """For each column. The lower, the likelier WhatsApp is to know its number."""
    return [min(_phone_rank(text), _OTHER_PHONE) for text in _meant(header, chosen)]


def labels_in(header: Sequence[str]) -> dict[int, int]:
    """Google puts `Phone 1 - Label`, which says `Mobile` or `Work`, before `Phone 1 - Value`. By the value's place."""
    return {
        place + 1: place
        for place, (label, value) in enumerate(pairwise(map(_key, header)))
        if value.endswith("value") and label in (value[:-5] + "label", value[:-5] + "type")
    }


def rank_of_label(label: str, default: int) -> int:
    said = set(words(label))
    return FAX if "fax" in said else next((rank for rank in range(2) if said & _PHONE_WORDS[rank]), default)


def _meant(header: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    renamed = {fold(written): meant for written, meant in chosen.items()}
    return [_PERSON.sub("", renamed.get(fold(text), text).strip()[: 2 * limits.NAME]) for text in header]


def _plain(text: str) -> Column | None:
    prefix, _, name = (part.strip() for part in text.partition(":"))
    if name and _key(prefix) in ("field", "campo"):
        return Column("field", name)
    if name and _KIND_OF.get(_key(prefix)) == "stage":
        return Column("stage", name)
    if kind := _KIND_OF.get(_key(text)):
        return Column(kind)
    return PHONE if _phone_rank(text) < _OTHER_PHONE else None


def _exported(text: str) -> Column | None:
    if kind := _EXPORTED_KIND_OF.get(_key(text)):
        return Column(kind)
    said = _said(text) - _PLACES
    if said & {"mail", "email"} and said <= _EMAIL_WORDS:
        return EMAIL
    return PHONE if _phone_rank(text) == _OTHER_PHONE else None


def _phone_rank(text: str) -> int:
    said = _said(text)
    ranks = [rank for rank, names in enumerate(_PHONE_WORDS) if said & names]
    if said == {"fixo"} or (ranks and said & _PLACES and not said.difference(_PLACES, *_PHONE_WORDS)):
        return _OTHER_PHONE
    return ranks[0] if ranks and not said.difference(*_PHONE_WORDS) else _NO_PHONE


def _said(text: str) -> set[str]:
    return {word.rstrip("0123456789") for word in words(text)} - _FILLERS - {""}


def _key(text: str) -> str:
    return "".join(words(text))

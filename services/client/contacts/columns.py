"""What each column of a contact list holds, going by its header."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from repasse.v1.workspace_pb2 import ContactField

from ...team import limits
from ...team.folding import fold, words


class Column(NamedTuple):
    kind: str
    """One of `KINDS`, or `field`."""
    name: str = ""
    """A field's key, or a stage's funnel."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind


PHONE = Column("phone")
_HEADERS = {
    "name": "name, nome, nome completo, full name, first name, primeiro nome, given name, nome do cliente, "
    "nome do contato, contact name, customer name",
    "last_name": "last name, sobrenome, surname, family name",
    "area_code": "ddd, area code",
    "email": "email, emails, email address, endereco de email, email 1 value",
    "tags": "tags, tag, etiquetas, etiqueta, labels, marcadores",
    "stage": "stage, etapa, estagio, fase, etapa do funil, estagio do funil, deal stage",
    "opted_out": "opted out, opt out, descadastrado",
    "channel_ids": "channel ids",
}
KINDS = ("phone", *_HEADERS)
_KIND_OF = {"".join(words(header)): kind for kind, headers in _HEADERS.items() for header in headers.split(",")}
# Of several numbers, the one that WhatsApp is likeliest to know is taken.
_PHONE_WORDS = (
    {"whatsapp", "whats", "wpp", "zap"},
    {"celular", "cel", "mobile", "cell", "cellphone"},
    {"telefone", "telefones", "fone", "tel", "phone", "telephone"},
)
_FILLERS = {"de", "do", "com", "para", "ddd", "n", "no", "numero", "number", "contato", "cliente", "principal", "value"}
# These may mean something else, so they count only if no other column is of their kind.
_GUESSES = {"phone": ("numero", "number", "contato", "address"), "name": ("cliente", "contato", "contact", "customer")}


def columns_of(header: Sequence[str], fields: Sequence[ContactField], chosen: Mapping[str, str]) -> dict[int, Column]:
    """By place, with the best phone first. `chosen` gives some headers the header to read them as, or "" for none."""
    renamed = {fold(written): meant for written, meant in chosen.items()}
    texts = [renamed.get(fold(text), text).strip()[: 2 * limits.NAME] for text in header]
    declared = {_key(field.description): field.key for field in fields} | {
        _key(field.key): field.key for field in fields
    }
    declared.pop("", None)
    found: dict[int, Column] = {}
    for place, text in sorted(enumerate(texts), key=lambda entry: _phone_rank(entry[1])):
        own = Column("field", declared[_key(text)]) if _key(text) in declared else None
        plain = _plain(text)
        # A declared `telefone` is the contact's number only while there is no other.
        column = own if own and (plain is None or plain in found.values()) else plain
        if column == PHONE or (column and column not in found.values()):
            found[place] = column
    for kind, guesses in _GUESSES.items():
        free = (
            place for guess in guesses for place, text in enumerate(texts) if _key(text) == guess and place not in found
        )
        if Column(kind) not in found.values() and (guessed := next(free, None)) is not None:
            found[guessed] = Column(kind)
    return found


def _plain(text: str) -> Column | None:
    prefix, _, name = (part.strip() for part in text.partition(":"))
    if name and _key(prefix) in ("field", "campo"):
        return Column("field", name)
    if name and _KIND_OF.get(_key(prefix)) == "stage":
        return Column("stage", name)
    if kind := _KIND_OF.get(_key(text)):
        return Column(kind)
    return PHONE if _phone_rank(text) < len(_PHONE_WORDS) else None


def _phone_rank(text: str) -> int:
    said = {word.rstrip("0123456789") for word in words(text)} - _FILLERS - {""}
    ranks = [rank for rank, names in enumerate(_PHONE_WORDS) if said & names]
    return ranks[0] if ranks and not said.difference(*_PHONE_WORDS) else len(_PHONE_WORDS)


def _key(text: str) -> str:
    return "".join(words(text))

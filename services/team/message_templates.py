"""WhatsApp templates: which ones a team has, which stands in for a message, and how one is filled in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from urllib.parse import quote

from repasse.v1.workspace_pb2 import Agent, Connection, TemplateHeader, WhatsAppTemplate, WorkspaceFile

from .stages import owner_of
from .templates import FIELD_PREFIX, keys_in, render

HEADER_FILES = "image", "video", "document"
_VALUE_CHARS = 500
_IN_A_URL = "buttons.urls", *(f"header.{kind}" for kind in HEADER_FILES)


class TemplateUnusable(Exception):
    """Its words quote nothing of the contact's."""


def connections_of(file: WorkspaceFile, root: Agent) -> list[Connection]:
    only = file.agents[0].id if len(file.agents) == 1 else None
    return [connection for connection in file.connections if (connection.agent or only) == root.id]


def templates_of(connection: Connection) -> Sequence[WhatsAppTemplate]:
    service = connection.WhichOneof("service")
    return getattr(connection, service).templates if service else ()


def templates_for(file: WorkspaceFile, root: Agent, connection: Connection | None) -> dict[str, WhatsAppTemplate]:
    """By name. A conversation with no connection may name any of its root's. Of two with one name, the first counts."""
    found: dict[str, WhatsAppTemplate] = {}
    for each in [connection] if connection else connections_of(file, root):
        for template in templates_of(each):
            found.setdefault(template.name, template)
    return found


def keep_only_templates(file: WorkspaceFile) -> None:
    """For a sandbox, which needs a connection's window and templates, and no way to reach its service."""
    for connection in file.connections:
        if name := connection.WhichOneof("service"):
            service = getattr(connection, name)
            service.CopyFrom(type(service)(templates=service.templates))


def stand_in_for(stage: str, templates: Iterable[WhatsAppTemplate]) -> WhatsAppTemplate | None:
    """What goes in place of a message once the window has closed."""
    usable = [template for template in templates if not template.only_by_name]
    fitting = owner_of(stage, ((template, template.stages) for template in usable))
    return fitting or next((template for template in usable if not template.stages), None)


def filled_in(template: WhatsAppTemplate, name: str, fields: Mapping[str, str]) -> WhatsAppTemplate:
    """For a contact with this name and these fields. Raises TemplateUnusable."""
    known = {"contact.name": name, **{FIELD_PREFIX + key: text for key, text in fields.items()}}

    def value_of(key: str) -> str:
        return " ".join(known.get(key, "").split())[:_VALUE_CHARS]

    def fill(path: str, written: str) -> str:
        # In a URL, the contact's text is one part of it. Meta refuses a line break, a tab or five spaces in a row.
        escape = partial(quote, safe="") if path.startswith(_IN_A_URL) else str
        value = " ".join(render(written, lambda key: escape(value_of(key))).split())
        if not value or (escape is not str and not all(map(value_of, keys_in(written)))):
            raise _lacking(written, template)
        return value

    filled = map_values(template, fill)
    parameters = parameters_of(filled)
    if lacking := [key for key in keys_in(template.text) if not (key in parameters or value_of(key))]:
        raise _lacking("{{" + lacking[0] + "}}", template)
    filled.text = render(template.text, lambda key: parameters.get(key) or value_of(key)).strip()
    filled.language = template.language or "pt_BR"
    filled.ClearField("stages")
    filled.ClearField("only_by_name")
    return filled


def parameters_of(part: WhatsAppTemplate | TemplateHeader) -> dict[str, str]:
    """By what Meta's text calls them: their names, or their places from 1."""
    return dict(part.named_parameters) or {str(place): value for place, value in enumerate(part.parameters, 1)}


def in_words(filled: WhatsAppTemplate) -> str:
    """For the history."""
    named = (f"{name}: {value}" for name, value in sorted(filled.named_parameters.items()))
    return filled.text or "; ".join([f"[template] {filled.name}", *filled.parameters, *named])


def _lacking(written: str, template: WhatsAppTemplate) -> TemplateUnusable:
    return TemplateUnusable(f"the contact has no {written} for the template {template.name!r}")


def map_values(template: WhatsAppTemplate, change: Callable[[str, str], str]) -> WhatsAppTemplate:
    """A copy. `change` takes each value's path in a file and the value, and gives the new one."""
    new = WhatsAppTemplate.FromString(template.SerializeToString())
    for at, values in (("header.parameters", new.header.parameters), ("parameters", new.parameters)):
        for index, value in enumerate(values):
            values[index] = change(f"{at}[{index}]", value)
    for at, named in (
        ("header.named_parameters", new.header.named_parameters),
        ("named_parameters", new.named_parameters),
        ("buttons.urls", new.buttons.urls),
        ("buttons.codes", new.buttons.codes),
    ):
        for name in sorted(named):
            named[name] = change(f"{at}.{name}", named[name])
    for kind in HEADER_FILES:
        if url := getattr(new.header, kind):
            setattr(new.header, kind, change(f"header.{kind}", url))
    return new

"""Which parts of a file use each secret."""

from collections import defaultdict

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...team.templates import keys_in
from .parts import Part, section_of
from .paths import values_in

_SECTIONS = ("connections", "tools", "mcp_servers", "webhooks")


def secret_uses(file: WorkspaceFile) -> dict[str, list[Part]]:
    uses = defaultdict(list)
    for part in (part for kind in _SECTIONS for part in section_of(file, kind)):
        # A map's items come as pairs.
        texts = (value[1] if isinstance(value, tuple) else value for _, value in values_in(part.message))
        for key in {key for text in texts if isinstance(text, str) for key in keys_in(text)}:
            if key.startswith("secret."):
                uses[key.removeprefix("secret.")].append(part)
    return dict(uses)

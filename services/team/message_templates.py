"""The values of a WhatsApp template, wherever in it they stand."""

from collections.abc import Callable

from repasse.v1.workspace_pb2 import WhatsAppTemplate

HEADER_FILES = "image", "video", "document"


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

"""The properties of a Word paragraph or run, whether they are its own or come from its styles."""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

_MAX_ANCESTORS = 20


def attribute(element: Element | None, name: str = "val") -> str:
    """By its local name, since Strict files have another namespace."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")


class Styles:
    def __init__(self, root: Element) -> None:
        self._by_id = {attribute(style, "styleId"): style for style in root.iterfind("{*}style")}
        self.language = attribute(root.find("{*}docDefaults//{*}lang"))

    def lineage(self, id_: str) -> Iterator[Element]:
        """A style, and then those that it is based on."""
        for _ in range(_MAX_ANCESTORS):
            if (style := self._by_id.get(id_)) is None:
                return
            yield style
            id_ = attribute(style.find("{*}basedOn"))

    def find(self, id_: str, path: str) -> Element | None:
        return next((found for style in self.lineage(id_) for found in style.iterfind(path)), None)

    def has(self, switch: str, properties: Mapping[str, Element], paragraph_style: str) -> bool:
        """Whether a run with these properties is hidden, say. Set by both of its styles, a switch is off."""
        path = f"{{*}}rPr/{{*}}{switch}"
        if (own := properties.get(switch)) is not None:
            return is_on(own)
        style = attribute(properties.get("rStyle"))
        return is_on(self.find(style, path)) != is_on(self.find(paragraph_style, path))

"""YAML text as a tree of nodes, which keep their lines and their values as typed. JSON is YAML too."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

MAX_CHARS = 4_000_000
MAX_NODES = 60_000
MAX_DEPTH = 64
TAG = "tag:yaml.org,2002:"

_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep; flatten it"
_TOO_LARGE = (
    f"holds more than {MAX_NODES:,} keys and values or {MAX_CHARS:,} characters once its aliases are expanded; "
    "make it smaller"
)
NO_BREAK_SPACE = "\u00a0"
RETYPE_SPACES = "it holds a no-break space, as text copied from a web page does; type the spaces again"


class Malformed(ValueError):
    """Text that gives no tree at all."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class _Composer(Composer):
    """Stops at the limit, because parsing is the slow part."""

    def __init__(self, loader: YAML) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise Malformed(_TOO_LARGE)
        return super().compose_node(parent, index)


def compose(text: str) -> Node | None:
    if len(text) > MAX_CHARS:
        raise Malformed(f"has more than {MAX_CHARS:,} characters; move long texts to knowledge documents")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    yaml.Composer = _Composer  # type: ignore[assignment]
    try:
        root: Node | None = yaml.compose(text)
    except Malformed:
        raise
    except MaxDepthExceededError as error:
        raise Malformed(_TOO_DEEP, error.problem_mark.line + 1) from None
    except MarkedYAMLError as error:
        raise _syntax_fault(error, text) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Malformed(f"holds the control character U+{error.character:04X}; remove it", line) from None
    except (ValueError, OverflowError, AssertionError) as error:  # As for the escape `\U99999999`, or `%YAML 1.7`.
        raise Malformed(f"is not valid YAML or JSON: {error}") from None
    if root is not None:
        _check_expansion(root)
    return root


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def kind_of(node: Node) -> str:
    """`str`, `null`, `bool`, `int`, `float`, `map`, `seq` and so on."""
    return str(node.tag).removeprefix(TAG)


def text_of(node: Node) -> str:
    """A scalar as it was typed, so that `007` and `1.10` keep their zeros. Raises ValueError for anything else."""
    if isinstance(node, MappingNode):
        raise ValueError("expected text, not a map; put text that starts with '{' or holds ': ' in quotes")
    if isinstance(node, SequenceNode):
        raise ValueError("expected one value, not a list; put text that starts with '[' or '- ' in quotes")
    if not str(node.tag).startswith(TAG):
        raise ValueError(f"{node.tag} reads as a YAML tag; put text that starts with '!' in quotes")
    if "\0" in node.value:
        raise ValueError("holds the character U+0000 (NUL); remove it")
    try:
        # JSON escapes an emoji as two surrogates, which the YAML scanner leaves apart.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise ValueError("holds half of a surrogate pair; write the whole character") from None


def pairs_of(node: Node) -> list[tuple[Node, Node]]:
    """A map's keys and values, with those that `<<` merges in and that it does not set itself."""
    pairs = [(key, value) for key, value in node.value if kind_of(key) != "merge"]
    taken = {key.value for key, _ in pairs if isinstance(key, ScalarNode)}
    for key, value in node.value:
        if kind_of(key) != "merge":
            continue
        for source in value.value if isinstance(value, SequenceNode) else [value]:
            if not isinstance(source, MappingNode):
                raise ValueError("`<<` takes a map, or a list of maps")
            merged = [pair for pair in pairs_of(source) if text_of(pair[0]) not in taken]
            taken.update(name.value for name, _ in merged)
            pairs += merged
    return pairs


def is_blank(node: Node) -> bool:
    """Whether nothing at all was typed for a value."""
    return kind_of(node) == "null" and not node.value


def refuse_split(entries: Node, key: Node, value: Node) -> None:
    """In `{price: R$ 1,50}` the comma ends the value, and YAML takes `50` for a further key."""
    if isinstance(entries, MappingNode) and entries.flow_style and is_blank(value):
        raise ValueError(f"{text_of(key)[:40]!r} has no value; between braces, put text that holds a comma in quotes")


def _syntax_fault(error: MarkedYAMLError, text: str) -> Malformed:
    mark = error.problem_mark or error.context_mark
    near = text.split("\n")[max(mark.line - 2, 0) : mark.line + 1]
    if text[mark.index : mark.index + 1] == "\t":
        mend = "use spaces, not tabs"
    elif any(NO_BREAK_SPACE in line for line in near):
        mend = RETYPE_SPACES
    elif any(line.startswith("```") for line in near):
        mend = "remove the lines of ``` around it"
    elif any(line.lstrip().startswith("//") for line in near):
        mend = "a comment starts with '#', not '//'"
    elif error.context_mark is not None and error.context_mark.line != mark.line:
        mend = f"check the indentation, quotes and brackets from line {error.context_mark.line + 1} on"
    else:
        mend = "check the indentation, and put text that holds ': ' or starts with a symbol in quotes"
    what = ", ".join(part for part in (error.context, error.problem) if part)
    return Malformed(f"is not valid YAML or JSON: {what[:200]} (column {mark.column + 1}); {mend}", mark.line + 1)


def _check_expansion(root: Node) -> None:
    """Aliases let a small text stand for a huge or endless tree, so the limits apply to the tree."""
    waiting, nodes, chars = [(root, 1)], 1, 0
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise Malformed(_TOO_DEEP, line_of(node))
        if isinstance(node, ScalarNode):
            chars += len(node.value)
        else:
            children = [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
            nodes += len(children)
            waiting += [(child, depth + 1) for child in children]
        if nodes > MAX_NODES or chars > MAX_CHARS:
            raise Malformed(_TOO_LARGE)

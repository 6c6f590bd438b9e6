"""A tool's schema that someone else wrote, in a form that every provider takes.

The form may accept more than the original, against which the tool's own side checks the arguments. References stay
references, since following them can multiply a schema's size at each step.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...team.folding import fold_text
from ..memo import memo
from ..models.dialogue import Json
from ..models.formats import REFUSED_AT_THE_TOP

_MAX_LEVELS = 32
_LEGAL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_.-]+")
# OpenAI refuses Unicode classes and lookarounds, and llama.cpp a pattern that is not anchored.
_PLAIN_PATTERN = re.compile(r"\^(?!.*(?:\\[pP]|\(\?[^:])).*\$", re.DOTALL)
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_UNIONS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = {*REFUSED_AT_THE_TOP, "$ref", "if", "then", "else", "const", "type"}
_ONE_SCHEMA = ("items", "additionalProperties", "contains", "not", "if", "then", "else")
# Keywords that hold no schema and no name of a property. Any that is listed nowhere is left out.
_PLAIN: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("title", "description", "format"), str),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), (int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), int),
    **dict.fromkeys(("uniqueItems", "nullable", "deprecated"), bool),
    **dict.fromkeys(("enum", "examples"), list),
    **dict.fromkeys(("const", "default"), object),
}


class Parameters(NamedTuple):
    schema: Json
    own_names: dict[str, str]
    """Of the properties that had to be renamed, by the name that the model sees."""
    leaves: frozenset[str]
    """The properties in whose values nothing was renamed."""

    def restored(self, value: Any) -> Any:
        """A model's arguments, under the tool's own names."""
        if not self.own_names:
            return value
        if isinstance(value, dict):
            return {
                self.own_names.get(key, key): item if key in self.leaves else self.restored(item)
                for key, item in value.items()
            }
        return [self.restored(item) for item in value] if isinstance(value, list) else value


@memo
def parameters_of(schema: str) -> Parameters:
    return _Adapter(schema or "{}").adapt()


class _Adapter:
    def __init__(self, schema: str) -> None:
        self._root: Json = json.loads(schema)
        self._taken = set(_keys_in(self._root))
        self._serials = count(2)
        self._aliases: dict[str, str] = {}
        self._definitions: dict[int, str] = {}
        """The name under `$defs` of each part that is referred to, by its identity."""
        self._referred: list[tuple[str, Json]] = []
        self._names: set[str] = set()
        self._branches: set[str] = set()
        """The properties in whose values something may have been renamed."""
        self._marks = 0
        """How many renamings and references were met."""
        self._chars_to_copy = 4 * len(json.dumps(self._root))

    def adapt(self) -> Parameters:
        schema = self._top()
        # The list grows as it is read.
        if definitions := {name: self._copy(part) for name, part in self._referred}:
            schema["$defs"] = definitions
        own_names = {alias: name for name, alias in self._aliases.items()}
        return Parameters(schema, own_names, frozenset(self._names - self._branches))

    def _copy(self, part: Json) -> Json:
        """Parts that hold each other are each a copy, so their size is bounded as a whole."""
        if self._chars_to_copy <= 0:
            return {}
        self._chars_to_copy -= len(json.dumps(part))
        return self._node(part, 1)

    def _top(self) -> Json:
        """One plain object, with the properties of every alternative."""
        variants: dict[str, dict[str, Json]] = {}
        required: dict[str, None] = {}
        choices: list[str] = []
        top: Json = {}
        for part, always in self._parts():
            own = self._copy({key: value for key, value in part.items() if key not in _NOT_AT_THE_TOP})
            for name, schema in own.pop("properties", {}).items():
                variants.setdefault(name, {})[json.dumps(schema)] = schema
            needed = own.pop("required", [])
            if always:
                required |= dict.fromkeys(needed)
                top = own | top
            elif needed:
                choices.append(" and ".join(needed))
        if choices:
            top = _described(top, f"Depending on the case, give: {'; or '.join(dict.fromkeys(choices))}.")
        properties = {name: _any_of(list(found.values())) for name, found in variants.items()}
        return top | {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})

    def _parts(self) -> Iterator[tuple[Json, bool]]:
        """Each schema that describes the arguments as a whole, once, and whether it always applies."""
        parts: list[tuple[object, bool]] = [(self._root, True)]
        seen = set()
        for part, always in parts:
            if isinstance(part, dict) and id(part) not in seen:
                seen.add(id(part))
                yield part, always
                parts += [(inner, always) for inner in (self._target(part.get("$ref")), *_listed(part.get("allOf")))]
                others = (*_listed(part.get("anyOf")), *_listed(part.get("oneOf")), part.get("then"), part.get("else"))
                parts += [(inner, False) for inner in others]

    def _node(self, given: object, level: int) -> Json:
        if not isinstance(given, dict) or level > _MAX_LEVELS:
            return {}
        node = {key: value for key, value in given.items() if _is_plain(key, value)}
        if types := [kind for kind in _TYPES if kind == given.get("type") or kind in _listed(given.get("type"))]:
            node["type"] = types if len(types) > 1 else types[0]
        if isinstance(properties := given.get("properties"), dict):
            node["properties"] = dict(self._property(name, schema, level) for name, schema in properties.items())
        if required := [self._alias(name) for name in _listed(given.get("required")) if isinstance(name, str)]:
            node["required"] = list(dict.fromkeys(required))
        for key in _UNIONS:
            if members := _listed(given.get(key)):
                node[key] = [self._node(member, level + 1) for member in members]
        for key in _ONE_SCHEMA:
            if isinstance(given.get(key), dict):
                node[key] = self._node(given[key], level + 1)
        if isinstance(others := given.get("additionalProperties"), bool):
            node["additionalProperties"] = others or "patternProperties" in given
        if positions := _listed(given.get("prefixItems")) or _listed(given.get("items")):
            node["prefixItems"] = [self._node(member, level + 1) for member in positions]
        if "array" in types:
            node.setdefault("items", {})
        if (target := self._target(given.get("$ref"))) is not None:
            node["$ref"] = self._reference(target)
        if isinstance(pattern := given.get("pattern"), str):
            plain = _PLAIN_PATTERN.fullmatch(pattern)
            node = node | {"pattern": pattern} if plain else _described(node, f"It must match {pattern}")
        return node

    def _property(self, name: str, given: object, level: int) -> tuple[str, Json]:
        alias = self._alias(name)
        marks, schema = self._marks, self._node(given, level + 1)
        self._names.add(alias)
        if self._marks > marks:
            self._branches.add(alias)
        return alias, schema if alias == name else {"title": name} | schema

    def _alias(self, name: str) -> str:
        if _LEGAL_NAME.fullmatch(name):
            return name
        self._marks += 1
        if name not in self._aliases:
            alias = stem = _ILLEGAL.sub("_", fold_text(name[:200])).strip("_")[:56] or "field"
            while alias in self._taken:
                alias = f"{stem}_{next(self._serials)}"
            self._taken.add(alias)
            self._aliases[name] = alias
        return self._aliases[name]

    def _reference(self, target: Json) -> str:
        """What is referred to moves under `$defs`, because its old place may be renamed or gone."""
        self._marks += 1
        if id(target) not in self._definitions:
            self._definitions[id(target)] = name = f"d{len(self._definitions) + 1}"
            self._referred.append((name, target))
        return f"#/$defs/{self._definitions[id(target)]}"

    def _target(self, reference: object) -> Json | None:
        if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
            return None
        part: Any = self._root
        try:
            for step in unquote(reference).split("/")[1:]:
                part = part[int(step) if isinstance(part, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
        return part if isinstance(part, dict) else None


def _is_plain(keyword: str, value: object) -> bool:
    """Old drafts give some bounds as booleans, which providers refuse."""
    kind = _PLAIN.get(keyword, ())
    return isinstance(value, kind) and (kind in (bool, object) or not isinstance(value, bool))


def _keys_in(root: object) -> Iterator[str]:
    values = [root]
    for value in values:
        if isinstance(value, dict):
            yield from value
        values += value.values() if isinstance(value, dict) else _listed(value)


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _any_of(schemas: list[Json]) -> Json:
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _described(schema: Json, sentence: str) -> Json:
    return schema | {"description": f"{schema.get('description', '')} {sentence}".lstrip()}

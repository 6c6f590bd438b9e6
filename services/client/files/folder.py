"""The documents, shared files and skills that a workspace file names by path."""

import hashlib
import json
import os
import re
import unicodedata
from pathlib import Path

from ruamel.yaml.nodes import MappingNode

from repasse.v1.workspace_pb2 import Skill

from ...extraction import Unreadable
from ...extraction.decoding import text_in
from ...team import limits
from .nodes import MAX_CHARS, Malformed, compose, pairs_of, text_of

_FRONT_MATTER = re.compile(r"\s*(---[ \t]*\n.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_SKILL_KEYS = ("name", "description")
# A key whose value starts on its line, and is neither a block nor wholly in quotes. It may go on in indented lines.
_BARE_VALUE = re.compile(
    r"""^([\w-]+):[ \t]+(?!# |(?:[|>][-+0-9]*|"(?:[^"\\]|\\[\s\S])*+"|'(?:[^']|'')*+')(?:\s+#.*|[ \t]*)$)"""
    r"(\S.*(?:\n+[ \t]+\S.*)*)",
    re.MULTILINE,
)
_COMMENT = re.compile(r"(?<=\s)# .*")
_MAX_BYTES = 4 * MAX_CHARS


def read_text(path: Path) -> str:
    """Raises ValueError with the mend."""
    try:
        with path.open("rb") as file:
            if len(content := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
                raise Unreadable(f"has more than {MAX_CHARS:,} characters; move long texts to knowledge documents")
        return text_in(content)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except Unreadable as why:
        raise ValueError(f"{path.name} {why}") from None


def _quoted(entry: re.Match[str]) -> str:
    """People write a description as prose, with `: ` or `#12` in it, which YAML would refuse or cut short."""
    text = " ".join(_COMMENT.sub("", entry[2]).split())
    return f"{entry[1]}: {json.dumps(text, ensure_ascii=False)}" + "\n" * entry[0].count("\n")


def _on_disk(folder: Path, name: str) -> Path:
    """Names are UTF-8 whatever the locale, and those from a Mac may have their accents apart."""
    forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
    paths = [folder / os.fsdecode(form.encode()) for form in forms]
    return next(filter(Path.exists, paths), paths[0])


class _Absent(ValueError):
    """No file is at a path."""


class Folder:
    """Where relative paths start. Its methods raise ValueError with the mend."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._room = limits.DOCUMENTS_BYTES

    def document(self, name: str, sha256: str = "") -> bytes:
        """With a hash the file may be absent, since the server may hold it. One that is there must agree."""
        try:
            content = self._find(name).read_bytes()
        except _Absent:
            if sha256:
                return b""
            raise
        except OSError as error:
            raise ValueError(f"cannot read {name}: {error.strerror}") from None
        if sha256 not in ("", hashlib.sha256(content).hexdigest()):
            raise ValueError(
                f"{name} has changed since its `sha256` was written; remove that, to use the file as it is"
            )
        return content

    def skill(self, name: str) -> Skill:
        """Keys that other programs read from the front matter, such as `license`, are passed over."""
        path = self._find(name, inside="SKILL.md")
        parts = _FRONT_MATTER.match(read_text(path))
        try:
            front = compose(_BARE_VALUE.sub(_quoted, parts[1])) if parts else None
        except Malformed as fault:
            raise ValueError(f"the front matter of {path}, at its line {fault.line}, {fault}") from None
        if parts is None or not isinstance(front, MappingNode):
            raise ValueError(f"{path} must start with `name:` and `description:` between two lines of ---")
        named = ((str(key.value).lower(), value) for key, value in pairs_of(front))
        keys = {key: text_of(value).strip() for key, value in named if key in _SKILL_KEYS}
        return Skill(name=keys.get("name", ""), description=keys.get("description", ""), body=parts[2].strip())

    def _find(self, name: str, inside: str = "") -> Path:
        if self._path is None:
            raise _Absent(f"cannot read {name[:200]!r}, because the file was given as text, with no folder")
        try:
            path = _on_disk(self._path, name.replace("\\", "/"))
            if inside and path.is_dir():
                path /= inside
            if not path.is_file():
                raise _Absent(f"there is no file {path}; paths start from the workspace file's folder")
            self._room -= path.stat().st_size
        except OSError as error:
            raise ValueError(f"cannot read {name[:200]}: {error.strerror}") from None
        if self._room < 0:
            raise ValueError(
                f"the files that it names hold more than {limits.DOCUMENTS_BYTES:,} bytes in all; leave some out"
            )
        return path

"""The documents, shared files and skills that a workspace file names by path."""

import hashlib
import re
from pathlib import Path

from ruamel.yaml.nodes import MappingNode

from repasse.v1.workspace_pb2 import Skill

from ...team import limits
from .nodes import MAX_CHARS, Malformed, compose, pairs_of, text_of

_FRONT_MATTER = re.compile(r"\s*(---[ \t]*\n.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_SKILL_KEYS = ("name", "description")


def read_text(path: Path) -> str:
    """Reads just past the limit on a file's size, for `compose` to refuse. Raises ValueError with the mend."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARS + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text; save it as UTF-8") from None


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
            front = compose(parts[1]) if parts else None
        except Malformed as fault:
            raise ValueError(f"the front matter of {path}, at its line {fault.line}, {fault}") from None
        if parts is None or not isinstance(front, MappingNode):
            raise ValueError(f"{path} must start with `name:` and `description:` between two lines of ---")
        keys = {key.value: text_of(value).strip() for key, value in pairs_of(front) if key.value in _SKILL_KEYS}
        return Skill(name=keys.get("name", ""), description=keys.get("description", ""), body=parts[2].strip())

    def _find(self, name: str, inside: str = "") -> Path:
        if self._path is None:
            raise _Absent(f"cannot read {name[:200]!r}, because the file was given as text, with no folder")
        path = self._path / name.replace("\\", "/")
        try:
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

"""Where the example workspaces are."""

from pathlib import Path

# A wheel carries the files. In a checkout they are in `examples/`.
_PACKAGED = Path(__file__).parents[1] / "examples"
_FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).resolve().parents[3] / "examples"


def example_path(name: str) -> Path:
    return _FOLDER / f"{name}.yaml"

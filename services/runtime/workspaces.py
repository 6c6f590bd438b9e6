"""The names of workspaces and of their sandbox twins."""

import re

SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
SLUG_RULE = "use 1-63 lower-case letters, digits, '-' or '_', starting with a letter or a digit"
_SANDBOX = "~sandbox"
COPY_OF = "Version "
"""In the comment of a sandbox's version, it comes before the number of the version that was copied."""


def sandbox_of(workspace: str) -> str:
    return owning_workspace(workspace) + _SANDBOX


def is_sandbox(workspace: str) -> bool:
    return workspace.endswith(_SANDBOX)


def owning_workspace(workspace: str) -> str:
    """The workspace whose keys, secrets and documents serve this one."""
    return workspace.removesuffix(_SANDBOX)


def with_sandbox(workspace: str) -> list[str]:
    return [workspace, sandbox_of(workspace)]

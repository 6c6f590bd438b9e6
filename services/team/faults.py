"""Refuses a workspace file for its faults."""

from collections.abc import Sequence

from repasse.v1.config_pb2 import Finding

from ..runtime.errors import InvalidArgument

KNOWLEDGE_FIELDS = "knowledge", "embedding_model"
"""Only a fault in these keeps the documents from being searched."""


def refuse(faults: Sequence[Finding]) -> None:
    if faults:
        count = "1 fault" if len(faults) == 1 else f"{len(faults)} faults, of which the first is"
        raise InvalidArgument(
            f"the file has {count}: {faults[0].field or 'file'}: {faults[0].message}",
            reason="INVALID_FILE",
            violations=[(fault.field, fault.message) for fault in faults],
        )

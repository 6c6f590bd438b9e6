"""Copies a service's rows from one database to another, of either kind, in bounded memory."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from .ownership import Ownership
from .queries import Transaction


async def copy_rows(owned: Ownership, source: Transaction, target: Transaction, names: Sequence[str] | None) -> None:
    """Those of some workspaces, or with None all of them."""
    for table in owned.tables:
        if table in owned.rebuilt:
            continue
        # The target draws its own serial numbers, in the same order.
        serial = table.autoincrement_column
        columns = [column for column in table.c if column is not serial]
        every = select(*columns).order_by(serial)
        merge = owned.merged.get(table, _keep if table in owned.others else None)
        parts = (
            [(every, {})]
            if names is None
            else [(every.where(own), {"owner": name}) for name in names for own in owned.conditions(table)]
        )
        for statement, parameters in parts:
            async for rows in source.batches(statement, **parameters):
                await target.insert_many(columns, rows, merge)


def _keep(*_: object) -> dict[str, Any]:
    """For a table with rows that are nobody's, which no restore clears."""
    return {}

"""`repasse migrate`: brings the tables up to date, as each service also does when it starts."""

from typing import Annotated

import typer

from ..hosting import STORING, ServiceName, module_of
from ..local import settings_in
from ..options import DataDir
from ..running import on_event_loop
from ..terminal import say

app = typer.Typer(add_completion=False)
_BEHIND = 3


@app.command()
@on_event_loop
async def migrate(
    service: Annotated[
        ServiceName | None, typer.Argument(help="The service whose tables to migrate. Default: every one.")
    ] = None,
    data_dir: DataDir = None,
    check: Annotated[
        bool, typer.Option("--check", help=f"Change nothing, and exit with {_BEHIND} if any table needs migrating.")
    ] = False,
) -> None:
    """Bring the database's tables up to date.

    Each service also does this when it starts. Stop the services first. It opens the database as `serve` does, and
    needs no keys.
    """
    from ...runtime import database

    settings = settings_in(data_dir)
    behind = False
    for name in [service] if service else (name for name in ServiceName if name is not ServiceName.HTTP):
        if name not in STORING:
            say(f"{name}: has no tables")
        elif check and not await database.is_current(settings, name.value, module_of(name).MIGRATIONS):
            behind = True
            say(f"{name}: needs migrating")
        else:
            await database.migrate(settings, name.value, module_of(name).MIGRATIONS)
            say(f"{name}: up to date")
    if behind:
        raise typer.Exit(_BEHIND)

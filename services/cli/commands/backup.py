"""`repasse backup`: writes an archive of the installation, or of one workspace."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from ..failures import CommandError
from ..local import settings_in
from ..options import DataDir, workspace_option
from ..running import interrupt_on_sigterm, on_event_loop
from ..terminal import count, note, say

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="The archive to write, a ZIP.")],
    workspace: Annotated[str | None, workspace_option("Back up only this workspace. Default: all.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Back up the database and the files, even while the services run.

    It calls no server. It opens the database as `serve` does: by `REPASSE_DATABASE_URL`, or else in the data folder.
    """
    from ..backups.saving import save

    interrupt_on_sigterm()
    if not file.parent.is_dir():
        raise CommandError(f"there is no folder {file.parent}")
    settings = settings_in(data_dir)
    file, manifest, missing = await save(settings, file, workspace)
    what = workspace or count(len(manifest.workspaces), "workspace")
    say((f"Backed up {what} to {file}, {decimal(file.stat().st_size)}.", "green"))
    if manifest.has_secret_key:
        note("Keep it private: whoever has it can read the conversations and the secrets.")
    elif settings.secret_key:
        note("Keep it private: it holds the conversations. Keep REPASSE_SECRET_KEY too, which opens its secrets.")
    else:
        note("Keep it private: it holds the conversations.")
        where = "REPASSE_SECRET_KEY or, if `serve` made it, the file secret_key in its data folder"
        note((f"It has no key to its secrets. Keep the services' own too: {where}.", "yellow"))
    if missing:
        raise CommandError(
            f"it lacks {count(missing, 'file')} that messages refer to; is REPASSE_MEDIA_URL as the router has it?"
        )

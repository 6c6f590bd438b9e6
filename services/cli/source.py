"""A workspace file on disk, whose findings are shown at their lines."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import Agent

from ..client import AlreadyExists, Client, InvalidArgument, NotFound
from ..client.files import load_file
from ..config.rules.validation import validate
from ..team.agents import subtree
from .failures import CommandError
from .terminal import count, note


class Source:
    def __init__(self, path: Path, model: str | None = None) -> None:
        """`model` replaces every model that the file names."""
        self.path = path
        self._loaded = load_file(path)
        self.file = self._loaded.file
        if model is not None:
            self._use_model(model)

    def check(self) -> list[pb.Finding]:
        """Exits with every fault that can be found offline, or else gives the warnings."""
        misread = self._loaded.faults
        if any(not fault.field for fault in misread):
            self.refuse(misread)
        report = validate(self.file)
        # A field that could not be read is empty, and saying so too would only repeat its fault.
        within = tuple(f"{fault.field}{mark}" for fault in misread for mark in ".[")
        self.refuse([*misread, *(fault for fault in report.faults if not f"{fault.field}.".startswith(within))])
        return report.warnings

    def check_shape(self) -> None:
        self.refuse(self._loaded.faults)

    async def check_with(self, client: Client) -> None:
        """Also checks what only the server knows, such as its providers."""
        request = pb.ValidateFileRequest(workspace=self.file.workspace, file=self.file)
        self.refuse((await client.config.ValidateFile(request)).faults)

    async def publish(self, client: Client, *, force: bool = False, abandon: bool = False) -> pb.PublishResponse:
        """Creates the workspace if need be, but not for a file with faults."""
        name = self.file.workspace
        request = pb.PublishRequest(workspace=name, file=self.file, force=force, abandon_conversations=abandon)
        with self.locating_faults():
            with suppress(NotFound):
                return await client.config.Publish(request)
            await self.check_with(client)
            with suppress(AlreadyExists):
                await client.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace=name))
            return await client.config.Publish(request)

    def root(self, agent_id: str) -> Agent:
        """The root agent with this id, or the only one."""
        found = [root for root in self.file.agents if root.id == agent_id or not agent_id]
        if len(found) != 1:
            ids = ", ".join(root.id for root in self.file.agents)
            raise CommandError(f"choose a root agent with --agent; {self.path} has: {ids or 'none'}")
        return found[0]

    def refuse(self, faults: Sequence[pb.Finding]) -> None:
        if faults:
            self._show(faults, "", "red")
            note(f"{count(len(faults), 'fault')}.")
            raise typer.Exit(1)

    def warn(self, warnings: Iterable[pb.Finding]) -> None:
        self._show(warnings, "warning: ", "yellow")

    def _show(self, findings: Iterable[pb.Finding], label: str, style: str) -> None:
        for finding in sorted(findings, key=lambda finding: self._loaded.line_of(finding.field)):
            where = f"{self.path}:{self._loaded.line_of(finding.field)}: "
            note((where, "bold"), (f"{label}{finding.field}: " if finding.field else label, style), finding.message)

    @contextmanager
    def locating_faults(self) -> Iterator[None]:
        try:
            yield
        except InvalidArgument as error:
            if error.reason == "INVALID_FILE":
                self.refuse([pb.Finding(field=field, message=message) for field, message in error.violations])
            raise

    def _use_model(self, model: str) -> None:
        provider, _, name = model.partition("/")
        if not (provider and name):
            raise CommandError(f"--model takes PROVIDER/MODEL, such as anthropic/claude-haiku-5-5, not {model!r}")
        for root in self.file.agents:
            for agent in subtree(root):
                agent.ClearField("fallback_models")
                if agent.model:
                    agent.model = model
        # A script that no agent runs would be reported as unused.
        unused = [script for script in self.file.scripts if model != f"scripted/{script.name}"]
        for script in unused:
            self.file.scripts.remove(script)

"""A funnel: the stages that its file declares, arranged with those that have come to exist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repasse.v1 import workspace_pb2 as pb
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN

from ...runtime.errors import InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...team import limits
from .names import key_of


@dataclass(frozen=True)
class KnownStage:
    key: str
    name: str
    kind: pb.StageKind.ValueType
    version: int
    """The latest that names it."""
    in_vocabulary: bool
    created: bool
    """False for a name of the vocabulary that no deal has moved to, and for a dropped stage that was emptied."""


@dataclass(frozen=True)
class KnownFunnel:
    workspace: str
    key: str
    name: str
    stages: Sequence[KnownStage]
    vocabulary: Sequence[KnownStage]
    retired: Sequence[KnownStage] = ()
    """Those that are no longer published and hold no deal."""

    def find(self, name: str) -> KnownStage | None:
        key = key_of(name)
        return next((stage for stage in (*self.stages, *self.vocabulary) if stage.key == key), None)

    def stage(self, name: str, field: str = "stage") -> KnownStage:
        check_text(field, name, limits.NAME, required=True)
        if (stage := self.find(name)) is None:
            valid = ", ".join(stage.name for stage in (*self.stages, *self.vocabulary))
            raise InvalidArgument.at(field, f"{name!r} is not in the funnel {self.name!r}; use one of: {valid}")
        return stage

    def to_message(self) -> pb.Funnel:
        return pb.Funnel(
            name=self.name,
            stages=[pb.Stage(name=stage.name, kind=stage.kind) for stage in self.stages],
            vocabulary=[pb.Stage(name=stage.name, kind=stage.kind) for stage in self.vocabulary],
        )


def declared_stages(funnel: pb.Funnel, version: int) -> Iterator[KnownStage]:
    """A file's stages exist at once. A name of its vocabulary waits for the first deal."""
    for stages, waits in ((funnel.stages, False), (funnel.vocabulary, True)):
        for stage in stages:
            kind = stage.kind or STAGE_KIND_OPEN
            yield KnownStage(key_of(stage.name), stage.name, kind, version, in_vocabulary=waits, created=not waits)


def arrange(stages: Sequence[KnownStage], version: int) -> tuple[list[KnownStage], list[KnownStage], list[KnownStage]]:
    """A funnel's stages in order, the vocabulary that is left to a caller at `version`, and the rest.

    Declared stages keep the file's order. Of the others, open ones follow the last open one, and closed ones end.
    """
    latest = max(stage.version for stage in stages)
    declared, opening, closing, vocabulary, retired = [], [], [], [], []
    for stage in stages:
        if stage.version == latest and not stage.in_vocabulary:
            declared.append(stage)
        elif stage.created and stage.kind == STAGE_KIND_OPEN:
            opening.append(stage)
        elif stage.created:
            closing.append(stage)
        elif stage.version >= min(version, latest):
            vocabulary.append(stage)
        else:
            retired.append(stage)
    cut = max(index for index, stage in enumerate(declared, 1) if stage.kind == STAGE_KIND_OPEN)
    return [*declared[:cut], *opening, *declared[cut:], *closing], vocabulary, retired


def funnel_not_found(name: str, known: Sequence[str] = ()) -> NotFound:
    mend = f"use one of: {', '.join(known)}" if known else "declare it under `funnels` and publish"
    return NotFound(f"there is no funnel {name!r}; {mend}", reason="FUNNEL_NOT_FOUND")

"""The editor's page: the tree of the draft's parts, and one tab of one part."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.responses import Response

from repasse.v1.config_pb2 import ListProvidersRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...team.files import TYPES
from ...team.rows import with_ids, without_ids
from ..endpoints import MAX_BODY_BYTES, RequestContext, go
from . import forms
from .changes import TEXT_ENDINGS
from .complaint import complaint_in
from .drafts import packed
from .fields import can_route, inherited_model
from .findings import Placed, review
from .parts import SECTIONS, Part, part_at, section_of, settings_of
from .paths import join
from .questions import Question

# Leaves room for the rest of the form.
_MAX_UPLOAD_BYTES = MAX_BODY_BYTES - 2 * 1024 * 1024


@dataclass
class Refusal:
    """Why a form comes back."""

    error: errors.RepasseError | None = None
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """What to type instead, by control."""
    questions: Sequence[Question] = ()
    cause: str = ""
    """A provider's own words."""
    awaits_upload: bool = False
    """Whether files came with it, which must come again."""


async def start(context: RequestContext) -> Response:
    """Opens the first part of a section. The agents' is the default."""
    file, kind = with_ids(await context.draft()), context.text("section")
    if parts := section_of(file, kind if kind in SECTIONS else "agents"):
        return go(parts[0].url())
    return await draw(context, file, None, {})


async def show(context: RequestContext) -> Response:
    part = part_in(context, with_ids(await context.draft()))
    if part.slug != context.text("slug"):
        return go(part.url(context.text("tab"), flag=context.text("flag")))
    return await draw(context, part.file, part, {})


async def draw(
    context: RequestContext,
    file: WorkspaceFile,
    part: Part | None,
    typed: forms.Edits,
    refusal: Refusal | None = None,
    *,
    proposed: bool = False,
) -> Response:
    providers = context.api.config.ListProviders(ListProvidersRequest(workspace=context.workspace))
    (_, findings), offer, current = await asyncio.gather(review(context, file), providers, context.version())
    findings_by_path: dict[str, list[Placed]] = defaultdict(list)
    for finding in findings:
        findings_by_path[finding.part.path].append(finding)
    own, every = (findings_by_path[part.path], forms.slots_of(part, offer)) if part else ([], [])
    # A finding inside a row keeps its whole list in sight.
    noted = {finding.slot.name.partition("[")[0] for finding in own if finding.slot}
    visible = [slot for slot in every if slot.field.applies(slot.part) or slot.is_stranded or slot.name in noted]
    tabs = list(dict.fromkeys(slot.tab for slot in visible))
    tab = context.text("tab") if context.text("tab") in tabs else next(iter(tabs), "")
    slots = [slot for slot in visible if slot.tab == tab]
    drawn = {slot.name for slot in forms.with_rows(slots)}
    return context.page(
        "editor/editor.html",
        refusal.error if refusal else None,
        refusal=refusal or Refusal(),
        file=file,
        is_live=without_ids(file) == current.file,
        base=packed(file),
        form_id=join("editor", part.slug if part else "", tab),
        current=current,
        sections={kind: section_of(file, kind) for kind in SECTIONS},
        findings=findings,
        findings_by_path=findings_by_path,
        own=own,
        faulty={finding.slot.name for finding in own if finding.slot and finding.level == "fault"},
        unfolded={*typed, *(finding.slot.name for finding in own if finding.slot)},
        part=part or settings_of(file),
        tabs=tabs,
        tab=tab,
        slots=slots,
        stranded=[slot for slot in every if slot.is_stranded],
        seen=forms.fingerprints(slots),
        typed=typed,
        leftovers=[text for name, texts in typed.items() if name not in drawn for text in texts if text],
        proposed=proposed,
        complaint=await complaint_in(context),
        max_upload_bytes=_MAX_UPLOAD_BYTES,
        file_endings=",".join(TYPES),
        text_endings=TEXT_ENDINGS,
        can_route=can_route,
        inherited_model=inherited_model,
    )


def part_in(context: RequestContext, file: WorkspaceFile) -> Part:
    if part := part_at(file, context.text("slug")):
        return part
    raise HTTPException(HTTPStatus.NOT_FOUND)

"""A tab's stream of server-sent events, which `static/shell/live.js` reads."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.responses import Response, StreamingResponse

from ..runtime import errors
from .endpoints import RequestContext, get
from .feeds import Feeds

BEAT_SECONDS = 15.0


async def stream(context: RequestContext) -> Response:
    """It always answers 200, because a script cannot read the status of a stream that was refused."""
    events = await context.closing.enter_async_context(aclosing(_events(context)))
    return StreamingResponse(events, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def _events(context: RequestContext) -> AsyncGenerator[str, None]:
    feeds: Feeds = context.request.app.state.feeds
    try:
        await _check(context)
        with feeds.watching(context.workspace, context.api) as viewer:
            while not viewer.ended:
                with suppress(TimeoutError):
                    async with asyncio.timeout(BEAT_SECONDS):
                        await viewer.woken.wait()
                await _check(context)
                viewer.woken.clear()
                missed, changes, viewer.missed, viewer.changes = viewer.missed, viewer.changes, False, set()
                if missed:
                    # Signing in again makes a new token, which the page's forms need.
                    yield _event("ready", csrf=context.session.csrf)
                else:
                    yield _event("changes", changes=[change._asdict() for change in changes])
    except errors.Unauthenticated:
        yield _event("lost", what="sign-in")
        return
    except errors.RepasseError:
        pass
    yield _event("lost", what="services")


async def _check(context: RequestContext) -> None:
    """The feed runs on one viewer's key, so each of the others must show theirs. The cookie may have expired too."""
    session = context.request.app.state.sessions.read(context.request)
    if not session.key or session.workspace != context.text("workspace"):
        raise errors.Unauthenticated("")
    await context.identify()


def _event(kind: str, **values: object) -> str:
    return f"data: {json.dumps({'kind': kind, **values})}\n\n"


ROUTES = [get("/events", stream, public=True)]

"""How posting to each webhook goes, and switching one on again."""

from starlette.responses import Response

from repasse.v1.events_pb2 import ListWebhooksRequest, ResumeWebhookRequest, WebhookStatus

from ...translation import N_, _
from ..editor.wording import EVENTS
from ..endpoints import RequestContext, get, post
from ..rewording import reworded

_PATH = "/settings/webhooks"
# The router says why in English, and with no code.
_FAILURES = {
    r"answered (?P<status>\d+)": N_("The address answered with the error %(status)s."),
    r"the secret (?P<name>\w+) is not set": N_("The secret %(name)s is not set."),
    "signing secret": N_("The signing secret is not a valid one."),
    "no answer within": N_("The address took too long to answer."),
    "was refused|connection failed": N_("The connection to the address failed."),
    "does not resolve": N_("The address was not found."),
    "certificate": N_("The address's certificate is not trusted."),
    "retention": N_("Some events were deleted, for their age, before they could be sent."),
}


async def show(context: RequestContext) -> Response:
    file, statuses = (await context.version()).file, dict[str, WebhookStatus]()
    if file.webhooks:
        listing = await context.api.router.ListWebhooks(ListWebhooksRequest(workspace=context.workspace))
        statuses = {status.name: status for status in listing.webhooks}
    webhooks = [(webhook, statuses.get(webhook.name, WebhookStatus())) for webhook in file.webhooks]
    return context.page("settings/webhooks.html", webhooks=webhooks, reason_of=reason_of, label_of=_label_of)


async def resume(context: RequestContext) -> Response:
    request = ResumeWebhookRequest(
        workspace=context.workspace, name=context.text("name"), skip_missed=bool(context.text("skip"))
    )
    await context.api.router.ResumeWebhook(request)
    return context.done(_("Webhook resumed"), _PATH)


def _label_of(event: str) -> str:
    """A pattern such as `deal.*` has no words of its own."""
    return _(EVENTS[event]) if event in EVENTS else event


def reason_of(failure: str) -> str:
    return reworded(failure, _FAILURES) or _("The events could not be sent to this address.")


ROUTES = [get(_PATH, show), post(f"{_PATH}/resume", resume)]

"""Checks webhooks: where each posts, what it sends, what signs it, and which events it takes."""

from repasse.v1.workspace_pb2 import Webhook

from ....runtime.paging import MAX_SIZE
from ....team.events import LINK_KEY, MAX_WEBHOOKS, SECRET_PREFIX, TYPES, body_keys, signing_keys
from ....team.templates import keys_in
from ....translation import _
from .checks import Checks, each, too_many
from .connections import check_name, check_token
from .template_keys import braced
from .tools import check_headers, check_json, check_only_secret, check_secret, check_url

_SIGNATURE_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


def check_webhooks(checks: Checks) -> None:
    webhooks = list(each("webhooks", checks.file.webhooks))
    if len(webhooks) > MAX_WEBHOOKS:
        checks.fault("webhooks", f"has {len(webhooks)}; the limit is {MAX_WEBHOOKS}", sentence=too_many(MAX_WEBHOOKS))
    checks.unique((f"{at}.name", webhook.name) for at, webhook in webhooks)
    for at, webhook in webhooks:
        check_name(checks, f"{at}.name", webhook.name)
        if checks.required(f"{at}.url", webhook.url, "where to post"):
            check_url(checks, f"{at}.url", webhook.url)
            _check_only_secrets(checks, f"{at}.url", webhook.url)
        if webhook.secret or not webhook.body:
            check_token(checks, f"{at}.secret", webhook.secret)
            _check_signing(checks, f"{at}.secret", webhook)
        check_headers(checks, at, webhook.headers, _SIGNATURE_HEADERS)
        for name, value in sorted(webhook.headers.items()):
            _check_only_secrets(checks, f"{at}.headers.{name[:100]}", value)
        if webhook.body:
            _check_body(checks, at, webhook)
        checks.number(at, webhook, "batch_size", 1, MAX_SIZE)
        checks.unique(each(f"{at}.events", webhook.events))
        for field, type_ in each(f"{at}.events", webhook.events):
            checks.refers(field, type_, TYPES, "type of event")


def _check_only_secrets(checks: Checks, field: str, template: str) -> None:
    for key in keys_in(template):
        check_only_secret(checks, field, key, "only secrets are filled")


def _check_body(checks: Checks, at: str, webhook: Webhook) -> None:
    check_json(checks, field := f"{at}.body", webhook.body)
    if not webhook.events:
        sentence = _("Choose the events, or every one of them would become a message.")
        checks.fault(f"{at}.events", "is required with `body`; name those to post", "REQUIRED", sentence=sentence)
    if webhook.batch_size > 1:
        sentence = _("A “Body” tells of one event. Clear this, or that.")
        checks.fault(
            f"{at}.batch_size", "cannot go with `body`, which tells of one event; remove it", sentence=sentence
        )
    known = body_keys(webhook.events or TYPES)
    for key in keys_in(webhook.body):
        if key.startswith(SECRET_PREFIX):
            check_secret(checks, field, key)
        elif key not in known:
            checks.unknown(field, f"none of its events has {braced(key)}", key, known)
        elif key == LINK_KEY and checks.operator and not checks.operator.settings.console_url:
            checks.warn(
                field,
                "{{link}} opens only on the console's own machine, until the operator sets REPASSE_CONSOLE_URL",
                sentence=_("{{link}} will not open on a phone until the operator gives the console's address."),
            )


def _check_signing(checks: Checks, field: str, webhook: Webhook) -> None:
    """A stored secret can be mended with no new version, so it only warns."""
    sentence = _("A signing secret is whsec_ followed by 16 to 64 random bytes in base64.")
    if checks.operator and (fault := checks.operator.signing_faults.get(webhook.secret)):
        checks.warn(field, f"signs nothing until it is set again: its value {fault}", sentence=sentence)
    elif webhook.secret.strip() and not keys_in(webhook.secret):
        try:
            signing_keys(webhook.secret)
        except ValueError as why:
            checks.fault(field, str(why), sentence=sentence)

"""Checks webhooks: where each posts, what signs it, and which events it takes."""

from repasse.v1.workspace_pb2 import Webhook

from ....runtime.paging import MAX_SIZE
from ....team.events import MAX_WEBHOOKS, TYPES, signing_keys
from ....team.templates import keys_in
from ....translation import _
from .checks import Checks, each, too_many
from .connections import check_name, check_token
from .tools import check_only_secret, check_url


def check_webhooks(checks: Checks) -> None:
    webhooks = list(each("webhooks", checks.file.webhooks))
    if len(webhooks) > MAX_WEBHOOKS:
        checks.fault("webhooks", f"has {len(webhooks)}; the limit is {MAX_WEBHOOKS}", sentence=too_many(MAX_WEBHOOKS))
    checks.unique((f"{at}.name", webhook.name) for at, webhook in webhooks)
    for at, webhook in webhooks:
        check_name(checks, f"{at}.name", webhook.name)
        if checks.required(f"{at}.url", webhook.url, "where to post"):
            _check_url(checks, f"{at}.url", webhook.url)
        check_token(checks, f"{at}.secret", webhook.secret)
        _check_signing(checks, f"{at}.secret", webhook)
        checks.number(at, webhook, "batch_size", 1, MAX_SIZE)
        checks.unique(each(f"{at}.events", webhook.events))
        for field, type_ in each(f"{at}.events", webhook.events):
            checks.refers(field, type_, TYPES, "type of event")


def _check_url(checks: Checks, field: str, url: str) -> None:
    check_url(checks, field, url)
    for key in keys_in(url):
        check_only_secret(checks, field, key, "only secrets are filled")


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

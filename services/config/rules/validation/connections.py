"""Checks connections: who answers each, its service's addresses and secrets, and its templates."""

import re
from collections.abc import Container

from repasse.v1 import workspace_pb2 as pb

from ....team.folding import fold
from ....team.message_templates import HEADER_FILES, map_values, parameters_of, templates_of
from ....team.stages import funnel_named, stage_names
from ....team.templates import FIELD_PREFIX, keys_in
from ....translation import N_, _
from .checks import Checks, does_nothing, each, too_many
from .template_keys import braced, check_field_key
from .tools import check_only_secret, check_url

MAX_CONNECTIONS = 100

_NAME = re.compile(r"[a-z0-9_-]{1,63}")
_DIGITS = re.compile(r"[0-9]{1,30}")
_TOKEN = re.compile(r"[ -~]*")
_BARE_NAME = re.compile(r"[ ${]*(?P<prefix>secrets?\.)?(?P<name>[A-Za-z0-9_]{1,64})[ }]*")
_UPPER_CASE_NAME = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")
_ISSUED = ".access_token", ".app_secret", ".webhook_secret"
_TEMPLATE_NAME = re.compile(r"[a-z0-9_]+")
_PARAMETER_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_BUTTON = re.compile(r"[1-9]|10")
_FILE_URL = re.compile(r"https?://[^\s{/]+/.+")
_LANGUAGE = re.compile(r"[a-z]{2,3}(_[A-Z]{2,3})?")
_SECRETS = {
    "whatsapp": ("access_token", "app_secret", "verify_token"),
    "evolution": ("api_key", "webhook_token"),
    "chatwoot": ("access_token", "webhook_secret"),
}


def check_connections(checks: Checks) -> None:
    connections = list(each("connections", checks.file.connections))
    if len(connections) > MAX_CONNECTIONS:
        checks.fault(
            "connections",
            f"has {len(connections)}; the limit is {MAX_CONNECTIONS}",
            sentence=too_many(MAX_CONNECTIONS),
        )
    checks.unique((f"{at}.name", connection.name) for at, connection in connections)
    # Two connections to one number would each answer its messages.
    checks.unique((f"{at}.whatsapp.phone_number_id", one.whatsapp.phone_number_id) for at, one in connections)
    checks.unique(
        (f"{at}.evolution.instance", f"{one.evolution.url.rstrip('/')}/{one.evolution.instance}")
        for at, one in connections
        if one.evolution.instance
    )
    for at, connection in connections:
        check_name(checks, f"{at}.name", connection.name)
        root = _root_of(checks, f"{at}.agent", connection.agent)
        if (service := connection.WhichOneof("service")) is None:
            checks.fault(
                at,
                "needs one of `whatsapp`, `evolution` and `chatwoot`",
                sentence=_("Fill in the tab of one service: WhatsApp, Evolution or Chatwoot."),
            )
            continue
        _check_service(checks, f"{at}.{service}", connection)
        for name in _SECRETS[service]:
            check_token(checks, f"{at}.{service}.{name}", getattr(getattr(connection, service), name))
        _check_templates(checks, f"{at}.{service}.templates", connection, root)


def check_name(checks: Checks, field: str, name: str) -> None:
    checks.form(field, name, _NAME, N_("use 1-63 lower-case letters, digits, '-' or '_'"))


def _root_of(checks: Checks, field: str, agent: str) -> pb.Agent | None:
    roots = {root.id: root for root in checks.file.agents}
    if not agent and len(roots) <= 1:
        return next(iter(roots.values()), None)
    if checks.required(field, agent, "the id of the root agent that answers, as the file has several"):
        checks.refers(field, agent, roots, "root agent with the id")
    return roots.get(agent)


def _check_service(checks: Checks, at: str, connection: pb.Connection) -> None:
    if connection.HasField("whatsapp"):
        rule = N_("use the digits of Meta's phone number ID, which is not the phone number")
        checks.form(f"{at}.phone_number_id", connection.whatsapp.phone_number_id, _DIGITS, rule)
        if connection.whatsapp.api_url:
            _check_address(checks, f"{at}.api_url", connection.whatsapp.api_url)
    elif connection.HasField("evolution"):
        _check_address(checks, f"{at}.url", connection.evolution.url)
        checks.name(f"{at}.instance", connection.evolution.instance)
        _is_plain(checks, f"{at}.instance", connection.evolution.instance)
    else:
        _check_address(checks, f"{at}.url", connection.chatwoot.url)
        rule = N_("use the number after /accounts/ in Chatwoot's address")
        checks.form(f"{at}.account_id", connection.chatwoot.account_id, _DIGITS, rule)


def _check_address(checks: Checks, field: str, url: str) -> None:
    if checks.required(field, url, "the server's address") and _is_plain(checks, field, url):
        check_url(checks, field, url)
        if "?" in url or "#" in url:
            checks.fault(
                field,
                "cannot have a query or a fragment, as paths are added to it; cut it at the '?' or '#'",
                sentence=_("Cut the address at the ? or the #."),
            )


def _is_plain(checks: Checks, field: str, text: str) -> bool:
    if keys := keys_in(text):
        checks.fault(
            field,
            f"{braced(keys[0])} cannot be used: only tokens and secrets are filled; write it out",
            sentence=_("%(key)s cannot be used here. Write the value out.", key=braced(keys[0])),
        )
    return not keys


def check_token(checks: Checks, field: str, token: str) -> None:
    if not checks.required(field, token, "write {{secret.NAME}}, and give that its value with `repasse secrets set`"):
        return
    if not _TOKEN.fullmatch(token):
        checks.fault(
            field,
            "holds a line break, or a character that is not ASCII; remove it",
            sentence=_("This cannot hold accents, symbols or line breaks. Copy it again."),
        )
    for key in (keys := keys_in(token)):
        check_only_secret(checks, field, key, "write {{secret.NAME}}")
    if not keys and (name := _secret_named_by(checks, field, token)):
        written = braced(f"secret.{name}")
        checks.fault(
            field,
            f"is a secret's name, which would itself be used as the token; write {written}",
            sentence=_("This is a secret's name, and not its value. Write %(secret)s.", secret=written),
        )
    elif not keys:
        checks.warn(
            field,
            "is in the clear, and stays in every version and export; write {{secret.NAME}} instead",
            sentence=_(
                "Written here, this stays readable in every version. Keep it under “Secrets”, and write "
                "{{secret.NAME}}."
            ),
        )


def _secret_named_by(checks: Checks, field: str, token: str) -> str:
    """A token that its owner chose may look like a name, but one that was issued never does. Empty if in doubt."""
    if not (found := _BARE_NAME.fullmatch(token)):
        return ""
    is_set = checks.operator is not None and found["name"] in checks.operator.secrets
    looks_like_one = field.endswith(_ISSUED) and _UPPER_CASE_NAME.fullmatch(found["name"])
    return found["name"] if found["prefix"] or is_set or looks_like_one else ""


def _check_templates(checks: Checks, field: str, connection: pb.Connection, root: pb.Agent | None) -> None:
    funnel = funnel_named(checks.file, root.funnel) if root and root.funnel else None
    stages = None if root is None or (root.funnel and funnel is None) else stage_names(funnel)
    templates, has_window = list(each(field, templates_of(connection))), not connection.HasField("evolution")
    checks.unique((pair for at, template in templates for pair in each(f"{at}.stages", template.stages)), fold)
    for at in [at for at, template in templates if has_window and not (template.stages or template.only_by_name)][1:]:
        checks.fault(
            at,
            "never stands in, as an earlier template is for any stage; give it `stages`, or set `only_by_name`",
            sentence=_(
                "An earlier template is already for any stage. Fill in “In the stages”, or turn on “Only by name”."
            ),
        )
    for at, template in templates:
        checks.form(
            f"{at}.name", template.name, _TEMPLATE_NAME, N_("use its name at Meta: lower-case letters, digits, '_'")
        )
        if template.language:
            checks.form(f"{at}.language", template.language, _LANGUAGE, N_("use Meta's code, such as pt_BR"))
        checks.patterns(f"{at}.stages", template.stages, stages)
        if template.stages and (template.only_by_name or not has_window):
            why = "has no effect on a template that stands in for nothing; remove it"
            checks.fault(f"{at}.stages", why, "NO_EFFECT", sentence=does_nothing())
        if not has_window:
            _check_text_alone(checks, at, template)
        _check_parameters(checks, at, template)


def _check_text_alone(checks: Checks, at: str, template: pb.WhatsAppTemplate) -> None:
    checks.required(f"{at}.text", template.text, "it is all that Evolution sends")
    for name in ("header", "buttons"):
        if template.HasField(name):
            checks.fault(
                f"{at}.{name}", "has no effect: Evolution sends only `text`", "NO_EFFECT", sentence=does_nothing()
            )


def _check_parameters(checks: Checks, at: str, template: pb.WhatsAppTemplate) -> None:
    def check_value(path: str, value: str, own: Container[str] = ()) -> str:
        checks.required(where := f"{at}.{path}", value, "Meta refuses an empty value")
        for key in (key for key in keys_in(value) if key not in own):
            if key.startswith(FIELD_PREFIX):
                check_field_key(checks, where, key)
            elif key != "contact.name":
                checks.fault(
                    where,
                    f"nothing supplies {braced(key)}; use contact.name or contact.fields.KEY",
                    sentence=_(
                        "%(key)s cannot be used here. Use {{contact.name}} or {{contact.fields.KEY}}.", key=braced(key)
                    ),
                )
        return value

    map_values(template, check_value)
    if template.text:
        check_value("text", template.text, parameters_of(template))
    header, buttons = template.header, template.buttons
    files = {kind: url for kind in HEADER_FILES if (url := getattr(header, kind))}
    if template.parameters and template.named_parameters:
        sentence = _("Give the parameters in order or by name, not both.")
        checks.fault(f"{at}.named_parameters", "cannot stand beside `parameters`; keep one", sentence=sentence)
    if len(header.parameters) + len(header.named_parameters) + len(files) > 1:
        sentence = _("A header takes one parameter, or one file.")
        checks.fault(f"{at}.header", "takes one parameter or one file; keep one", sentence=sentence)
    for kind, url in files.items():
        checks.form(f"{at}.header.{kind}", url, _FILE_URL, N_("use an address that starts with https://"))
    for path, names in (("", template.named_parameters), ("header.", header.named_parameters)):
        for name in names:
            rule = N_("use its name at Meta: lower-case letters, digits, '_'")
            checks.form(f"{at}.{path}named_parameters.{name[:100]}", name, _PARAMETER_NAME, rule)
    places = [(f"{at}.buttons.{kind}.{key[:100]}", key) for kind in ("urls", "codes") for key in getattr(buttons, kind)]
    checks.unique(places)
    for where, place in places:
        checks.form(where, place, _BUTTON, N_("use the button's place among all the buttons, from 1 to 10"))

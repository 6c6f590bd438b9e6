"""How the agents' replies fared in the checks: passed, mended or held."""

from starlette.responses import Response

from ...translation import _, pgettext
from ..endpoints import RequestContext
from .periods import asked_period
from .routing import name_of, report_in
from .tables import Heading, Table, answer, count, share, text

_GOOD, _WARNING, _FAULT = 1, 4, 5
"""Among the colours of a chart's series."""


async def show(context: RequestContext) -> Response:
    period = asked_period(context)
    agents = sorted((await report_in(context, period)).replies, key=lambda each: (-each.held, -each.mended))
    slices = [
        (_GOOD, _("Passed at once"), sum(each.passed for each in agents)),
        (_WARNING, pgettext("replies", "Mended"), sum(each.mended for each in agents)),
        (_FAULT, pgettext("replies", "Held"), sum(each.held for each in agents)),
    ]
    replies = sum(amount for _colour, _label, amount in slices)
    outcomes = Table(
        _("What the checks found"),
        [Heading(_("Outcome")), Heading(_("Replies")), Heading(_("Share"), "%")],
        [[text(label), count(amount), share(amount, replies)] for _colour, label, amount in slices],
    )
    by_agent = Table(
        _("Faults by agent"),
        [
            Heading(_("Agent")),
            Heading(_("Replies")),
            Heading(pgettext("replies", "Mended")),
            Heading(pgettext("replies", "Held")),
        ],
        [[text(name_of(a)), count(a.passed + a.mended + a.held), count(a.mended), count(a.held)] for a in agents],
        [(each.mended + each.held) / (each.passed + each.mended + each.held or 1) for each in agents],
        ["near"] * len(agents),
        full=1,
    )
    tables = {"outcomes": outcomes, "agents": by_agent}
    return answer(context, "reports/replies.html", period, tables, replies=replies, slices=slices)

"""Each kind of violation, planted in a clean approval or a clean campaign, is found."""

import pytest

from repasse.v1.campaigns_pb2 import CampaignProgress
from repasse.v1.router_pb2 import Message
from repasse.v1.turn_pb2 import Turn
from tests.chaos import approvals
from tests.chaos.approvals import Call, Desk, Vote
from tests.chaos.campaign import Audience
from tests.chaos.records import Record
from tests.chaos.team import Run

ASKS, TELLS = Run(1, ["m0"], None, "Triagem", asks=True), Run(2, [], 1, "Triagem", tells=[1, "done"])
CALL, CUTS = Call({"run": 1}, "key", 10), [(50, 55)]


def approved():
    """Its call was made again after a fault."""
    turn = Turn(id="t0", replies=[{"text": ASKS.text}], approvals=[{"id": "a", "arguments": '{"run": 1}'}])
    record = Record(turns=[turn], messages=[Message(text=ASKS.text), Message(text=TELLS.text)])
    votes = [Vote(True, 9, "won"), Vote(False, 9, "ALREADY_DECIDED")]
    return Desk({"a": votes}, [CALL, CALL._replace(at=52)]), record


def test_a_clean_approval_passes():
    desk, record = approved()
    assert [*approvals.violations(desk, {"ana": record}, CUTS), *approvals.untold(record)] == []


PLANTED = {
    "called without a yes": lambda desk, _: setattr(desk.votes["a"][0], "approve", False),
    "without a yes": lambda desk, _: desk.calls.insert(0, CALL._replace(at=1)),
    "arguments that nobody approved": lambda desk, _: desk.calls.append(CALL._replace(arguments={"run": 7})),
    "never called": lambda desk, _: desk.calls.clear(),
    "under another key": lambda desk, _: desk.calls.append(CALL._replace(key="other", at=53)),
    "again with no fault": lambda desk, _: desk.calls.append(CALL._replace(at=20)),
    "won by both": lambda desk, _: setattr(desk.votes["a"][1], "result", "won"),
    "does not fit": lambda desk, _: desk.votes["a"].pop(0),
    "told []": lambda _, record: record.messages.pop(),
    "told ['done', 'done']": lambda _, record: record.messages.append(record.messages[1]),
    "told ['refused']": lambda _, r: setattr(r.messages[1], "text", TELLS._replace(tells=[1, "refused"]).text),
    "run 7 did not get": lambda _, r: r.messages.append(Message(text=TELLS._replace(tells=[7, "done"]).text)),
    "discarded run": lambda _, record: setattr(record.turns[0].replies[0], "text", ASKS._replace(number=9).text),
    "belongs to no turn": lambda desk, _: desk.votes.update(b=[]),
}


@pytest.mark.parametrize("words", PLANTED)
def test_a_planted_violation_of_an_approval_is_found(words):
    desk, record = approved()
    PLANTED[words](desk, record)
    assert words in " ".join(approvals.violations(desk, {"ana": record}, CUTS))


@pytest.mark.parametrize(
    ("headings", "got_at", "sent"),
    [
        ([], {"bia": [10, 52]}, 1),
        ([], {"ana": [40.5], "bia": [10]}, 2),
        (["Repeats with no cut"], {"bia": [10, 20]}, 1),
        (["Sent after an opt-out"], {"ana": [30.5], "bia": [10]}, 2),
        (["Sent after an opt-out"], {"ana": [45], "bia": [10]}, 2),
        (["Left out, and not shown as failed"], {}, 0),
        (["Shown as sent, and not sent"], {"bia": [10]}, 2),
    ],
)
def test_a_campaign_is_judged(headings, got_at, sent):
    """Ana writes a stop word at 30 s, while a replica is frozen."""
    audience = Audience("any", ["ana", "bia"], None, None)
    audience.got_at, audience.opted_out_at = got_at, {"ana": 30}
    wrong = audience.wrong(CampaignProgress(sent=sent), CUTS, freezes=[(25, 40)])
    assert [heading for heading, lines in wrong.items() if lines] == headings

"""The words of a trail's steps, whichever release wrote them."""

import re

import pytest

from repasse.console.badges import Badges
from repasse.console.rendering import TEMPLATES
from repasse.console.trails import faults_of
from repasse.team.causes import worded
from repasse.translation import PORTUGUESE, speaking
from repasse.v1 import turn_pb2 as pb
from tests.console.office import team


def test_every_kind_of_cause_has_its_words_in_both_languages():
    for kind in pb.CauseKind.values()[1:]:
        english = worded(pb.Cause(kind=kind))
        with speaking(PORTUGUESE):
            assert worded(pb.Cause(kind=kind)) not in ("", english), pb.CauseKind.Name(kind)


@pytest.mark.parametrize("cause", [None, {"kind": 999}], ids=["earlier", "later"])
def test_a_step_of_another_release_shows_its_english_folded(cause):
    fallback = pb.Transfer(to="Sofia", reason=pb.TRANSFER_REASON_FALLBACK, detail="Aurora failed", cause=cause)
    remark = pb.Remark(kind=pb.REMARK_KIND_CHECK, detail="Aurora failed", cause=cause)
    with speaking(PORTUGUESE):
        for step in pb.TrailStep(transfer=fallback), pb.TrailStep(remark=remark):
            html = TEMPLATES.get_template("step.html").render(step=step, badges=Badges(team(), "desk"))
            assert re.findall("<[^>]*>Aurora failed", html) == ['<small lang="en">Aurora failed']
        assert faults_of(pb.HeldReply(faults=["It is wrong."], causes=[cause] if cause else [])) == ["It is wrong."]

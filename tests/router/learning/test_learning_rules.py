"""What a classifier learns, and what evidence gives it the right to decide."""

import random

import pytest

from repasse.internal.v1.learning_pb2 import Classifier as Stored
from repasse.router.agents.member import Member
from repasse.router.learning import training
from repasse.router.learning.audits import Audits
from repasse.router.learning.classifier import Classifier
from repasse.router.learning.evidence import calibrate
from repasse.router.learning.rules import Comparison, Prediction, setup_of
from repasse.v1 import routing_pb2 as pb
from tests.router.office import agent, transfers, triage
from tests.router.rules_alone import FAILS, called, hands_to, walk

WORDS = {
    "Financeiro": ["boleto", "fatura", "pagamento", "cobrança"],
    "Entregas": ["entrega", "frete", "rastreio", "transportadora"],
    "Trocas": ["troca", "devolução", "defeito", "garantia"],
}


def examples():
    dice, found = random.Random(0), []
    for _ in range(60):
        child, last = dice.choice(list(WORDS)), dice.choice(["", *WORDS])
        text = f"quero saber de {dice.choice(WORDS[child])}"
        found.append(pb.RoutingExample(text=text, last_speaker=last, choice=child))
        found.append(pb.RoutingExample(text=dice.choice(["sim", "ok"]), last_speaker=child, choice=child))
    return found


def predict(classifier, text, last="", offered=WORDS):
    return classifier.predict(pb.RoutingExample(text=text, last_speaker=last), offered)


def checks(count, child="A", choice=None, confidence=1.0, source=None, weight=1):
    name = f"{child}{choice}"
    return [
        Comparison(source or f"{name}{n}", "now", choice or child, child, confidence, weight, False)
        for n in range(count)
    ]


GOOD = [check for pair in zip(checks(200), checks(200, "B"), strict=True) for check in pair]


def states(seen, setup="now"):
    thresholds, _ = calibrate(seen, setup, "AB", 0.98)
    return [
        pb.LearningState.Name(thresholds.children[child].shown.state).removeprefix("LEARNING_STATE_") for child in "AB"
    ]


def test_it_reads_the_subject_and_a_short_answer_stays_with_whoever_spoke_last():
    classifier = Classifier(training.train(examples()))
    assert predict(classifier, "DEVOLUCOES")[0] == "Trocas"
    assert predict(classifier, "quero saber de devolução", "Financeiro")[0] == "Trocas"
    assert [predict(classifier, "Sim!", child)[0] for child in WORDS] == list(WORDS)
    assert predict(classifier, "xyzzy")[1] < predict(classifier, "quero saber de frete")[1] / 3
    assert predict(classifier, "boleto", offered=["Trocas"]) is None
    assert all(predict(classifier, text) for text in ("", "ﷺ" * 500))


def test_outdated_examples_keep_their_subject_from_the_other_children():
    current = [each for each in examples() if each.choice != "Trocas"]
    outdated = [each for each in examples() if each.choice == "Trocas"]
    assert predict(Classifier(training.train(current, outdated)), "quero saber de troca")[1] == 0


def test_a_classifier_is_bounded_and_needs_something_to_tell_apart(monkeypatch):
    monkeypatch.setattr(training, "MAX_WEIGHTS", 100)
    assert len(Stored.FromString(training.train(examples())).weights) == 200
    assert training.train([pb.RoutingExample(text="oi", choice="A")] * 20) is None
    assert training.train([pb.RoutingExample(choice=child) for child in "AB"]) is None


def test_agreement_must_be_shown_and_not_merely_seen():
    assert states(GOOD[:100]) == ["FEW_CHECKS"] * 2
    assert states(GOOD[:150]) == ["DECIDING"] * 2
    assert states([check._replace(stays=True) for check in GOOD[:150]]) == ["FEW_CHECKS"] * 2
    assert states([*checks(200), *checks(5, "B")]) == ["DECIDING", "FEW_CHECKS"]
    assert states(GOOD, "changed") == ["FEW_CHECKS"] * 2
    barely = [check._replace(choice="C") if at % 50 == 0 else check for at, check in enumerate(GOOD)]
    assert states(barely) == ["LOW_AGREEMENT"] * 2


def test_the_threshold_leaves_out_the_unsure_and_counts_an_audit_for_what_it_stands_for():
    unsure = [check._replace(confidence=0.1, choice="AB"[at // 2 % 2]) for at, check in enumerate(GOOD[:50])]
    assert calibrate([*unsure, *GOOD], "now", "AB", 0.98)[0].threshold == 1
    for weight, threshold in (1, 0.5), (10, 1):
        band = [*checks(2, "A", "B", 0.5, weight=weight), *checks(23, confidence=0.5, weight=weight)]
        assert calibrate([*band, *GOOD], "now", "AB", 0.98)[0].threshold == threshold


def test_a_drift_retires_both_childrens_examples_until_they_are_learned_again():
    swapped = [*GOOD, *checks(6, "A", "B"), *checks(6, "B", "A")]
    assert states(swapped) == ["DRIFTED"] * 2
    assert min(calibrate(swapped, "now", "AB", 0.98)[1]) >= len(GOOD)
    assert states([*swapped, *GOOD]) == ["DECIDING"] * 2
    assert calibrate([*GOOD, *checks(20, "A", "B", source="one contact")], "now", "AB", 0.98)[1][0] == 0


def test_one_in_ten_is_audited_and_all_after_a_disagreement():
    thresholds, audits = calibrate(GOOD, "now", "AB", 0.98)[0], Audits(random.Random(0))
    audits.follow(thresholds, [])
    weights = [prediction.audits for _ in range(2_000) if not (prediction := audits.predict("A", 1)).decides]
    assert 180 <= len(weights) <= 220 and max(weights) <= 15 and sum(weights) > 1_985
    assert audits.predict("A", 0.9) == Prediction("A", 0.9)

    audits.follow(thresholds, checks(1, "A", "B"))
    assert not any(audits.predict(child, 1).decides for child in "AB" * 20)
    audits.follow(thresholds, [*checks(1, "A", "B"), *checks(4)])
    assert (audits.rate_of("A"), audits.rate_of("B")) == (0.1, 1)


@pytest.mark.parametrize(
    ("team", "same"),
    [
        (triage(agent("A", instruction="Seja breve."), agent("B")), True),
        (triage(agent("A", description="Boletos"), agent("B")), False),
        (triage(agent("A"), agent("C")), False),
        (triage(agent("A"), agent("B"), instruction="Na dúvida, B."), False),
        (triage(agent("A"), agent("B"), model="chat/other"), False),
    ],
)
def test_the_setup_is_what_the_model_chooses_by(team, same):
    before = triage(agent("A"), agent("B"))
    assert (setup_of(Member.of_root(team), team) == setup_of(Member.of_root(before), before)) == same


class Advising:
    def __init__(self, prediction):
        self.prediction = prediction

    async def predict(self, *_, teaches):
        return self.prediction


async def test_the_classifier_comes_after_keywords_and_an_audits_answer_is_used():
    shortcuts = {"keywords": True, "learn": True, "speculate": True}
    team = triage(agent("A"), agent("B"), agent("C", act_when={"keywords": ["bpc"]}), shortcuts=shortcuts)
    sure, audit = Advising(Prediction("B", 2, decides=True)), Advising(Prediction("B", 2, audits=10))
    assert transfers(await walk(team, "bpc", predictor=sure)) == [("C", "keyword")]
    turn = await walk(team, predictor=sure)
    assert (transfers(turn), called(turn)) == ([("B", "learned")], ["B"])
    assert transfers(await walk(team, predictor=audit, Triagem=hands_to("A"))) == [("A", "model")]
    assert transfers(await walk(team, predictor=audit, Triagem=FAILS)) == [("A", "fallback")]
    assert transfers(await walk(team, predictor=sure, workspace="office~sandbox", Triagem=hands_to("A"))) == [
        ("A", "model")
    ]

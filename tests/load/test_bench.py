"""The benchmark still runs against Repasse. What it measures at these sizes means nothing, so no time is checked."""

import json
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from shutil import copy
from xml.etree import ElementTree

import pytest

from tests.load import report
from tests.load.__main__ import SCENARIOS
from tests.load.bench import QUICK, Bench
from tests.load.conditions import conditions
from tests.load.mock_model import mock_model
from tests.load.targets import targets

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

PAGE = Path(__file__).parents[2] / "docs/reference/performance.md"


@pytest.fixture(scope="module")
async def results(postgres, tmp_path_factory):
    labelled = tmp_path_factory.mktemp("data") / "shop.jsonl"
    turns = [{"text": "boleto", "agent": "Billing", "reply": "Qual?"}, {"text": "e o prazo?", "agent": "Shipping"}]
    labelled.write_text(json.dumps(turns))
    async with mock_model() as model:
        parts = QUICK, postgres, model, tmp_path_factory.mktemp("bench"), (), [labelled]
        async with Bench(*parts).deployment_with_channels() as shared:

            class OneDeployment(Bench):
                def deployment(self):
                    return nullcontext(shared)

                deployment_with_channels = deployment

            figures = {name: await scenario.run(OneDeployment(*parts)) for name, scenario in SCENARIOS.items()}
    return {"conditions": conditions(postgres, ()), "sizes": asdict(QUICK), **figures}


def test_each_scenario_does_the_work_that_it_says(results):
    short, long, longest = (row["request_kb"] for row in results["history"])
    assert results["cpu"][0]["request_kb"] < short < long < longest
    bills = {(row["provider"], row["gap"]): row["engines"]["Repasse"] for row in results["money"]["rows"]}
    assert (bills["Anthropic", "1 minute"]["read"] > 0, bills["Anthropic", "1 day"]["read"]) == (True, 0)
    calls = {routed_by: row["calls"] for routed_by, row in results["replies"].items()}
    assert (calls["stage"], calls["keyword"], calls["model"]) == (1, 1, 2)
    assert [results["steady"][count] for count in ("sent", "completed", "model_calls")] == [20, 20, 40]
    assert results["soak"]["completed"] == 10
    assert [(row["contacts"], row["messages"]) for row in results["stored"]] == [(10, 100), (100, 1_000)]
    assert [results["business"][count] for count in ("contacts", "messages", "moves")] == [100, 1_000, 188]
    assert [(run["messages"], run["curve"]) for run in results["learning"]] == [(2, [(2, 0, None)])]
    assert [(row["rate"], row["calls"]) for row in results["ramp"]] == [(10, 2)]
    assert results["flood"]["flood"]["OK"] == 4 + 1 + 2, "the slow PDF must outlast its caller"
    assert results["flood"]["flood"]["INVALID_ARGUMENT"] == 1
    assert (results["crowd"]["follow_ups"], len(results["crowd"]["crowded"])) == (4, 2)
    campaign = results["campaign"]
    assert (campaign["sent"] > 90, campaign["skipped"] >= 2, sum(campaign["wrong"].values())) == (True, True, 0)
    assert [row["engine"].endswith("HTTP") for row in results["http"]] == [False, True] * 2
    assert [(run["messages"], len(run["steps"])) for run in results["backup"]] == [(100, 4)]
    assert [[run["found"][f"A {kind} word"] for kind in ("rare", "common")] for run in results["finding"]] == [
        [10, 50]
    ] * 2
    assert [row["found"] for row in results["search"]["rows"]] == [1, 1]


def test_the_page_has_a_place_for_every_figure(results, tmp_path):
    for folder in ("images", "reference"):
        (tmp_path / folder).mkdir()
    page = Path(copy(PAGE, tmp_path / "reference"))
    report.publish(results, tmp_path)
    assert all(section in page.read_text() for section in report.sections(results).values())
    assert "Repasse" in ElementTree.parse(tmp_path / "images/performance.svg").getroot().itertext()
    assert "shop.jsonl" in ElementTree.parse(tmp_path / "images/learning.svg").getroot().itertext()


def test_the_target_is_set_by_the_fastest_peer_at_its_defaults():
    cpu_ms = {"Repasse": 8, "Repasse, one process": 4, "Google ADK": 40, "LangGraph": 10, "LangGraph, tuned": 5}
    rows = [{"engine": name, "cpu_ms": ms, "memory_mb": 400} for name, ms in cpu_ms.items()]
    judged = [(target.result, target.met) for target in targets({"sizes": {}, "cpu": rows})]
    assert judged == [(0.8, False), (0.8, True), (400, True)]

"""The alert rules and the dashboard, as promtool sees them."""

import json
from pathlib import Path

from tests.deploy.queries import alerts, dashboard_queries

ROOT = Path(__file__).parents[2]


def test_prometheus_accepts_its_configuration_and_the_rules(program):
    assert f"{len(alerts())} rules found" in program("promtool", "check", "config", "prometheus/prometheus.yaml")


def test_the_alerts_fire_when_they_should_and_only_then(program):
    assert "SUCCESS" in program("promtool", "test", "rules", "prometheus/alerts.test.yaml")


def test_every_alert_is_tested():
    text = (ROOT / "deploy/prometheus/alerts.test.yaml").read_text("utf-8")
    assert [rule["alert"] for rule in alerts() if rule["alert"] not in text] == []


def test_the_dashboards_queries_are_valid(program, tmp_path):
    queries = [query.replace("$__rate_interval", "1m") for query in dashboard_queries()]
    rules = [{"record": f"panel_{number}", "expr": query} for number, query in enumerate(queries)]
    (path := tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(rules)} rules found" in program("promtool", "check", "rules", path)

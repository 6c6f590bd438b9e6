"""The PromQL in the alert rules and in the dashboard."""

import json
from pathlib import Path

from ruamel.yaml import YAML

FILES = Path(__file__).parents[2] / "deploy/helm/files"


def alerts():
    return [rule for group in YAML(typ="safe").load(FILES / "alerts.yaml")["groups"] for rule in group["rules"]]


def alert_queries():
    return [rule["expr"] for rule in alerts()]


def dashboard_queries():
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels if panel["type"] != "row" for target in panel["targets"]]

"""metrics.md, from the services' metrics and the chart's alert rules."""

import importlib
from collections.abc import Iterator
from typing import Any

from prometheus_client.metrics import MetricWrapperBase
from ruamel.yaml import YAML

from .markdown import ROOT, blocks, choices, notice, table

ALERTS = "deploy/helm/files/alerts.yaml"
METRICS_INTRODUCTION = """\
A service serves these at `/metrics` on `REPASSE_METRICS_PORT`. [Observability](../guides/observability.md) shows how to
collect them. Across replicas, take a metric's `sum`, unless its row says `max`. A router's figures for the whole
database are at most 5 seconds old by default. The executor's series appear with the first call that they count."""
ALERTS_INTRODUCTION = f"""\
The rules are in [`{ALERTS}`](../../{ALERTS}). An alert fires once its condition has held
for the time under "For", and carries the last two columns as its `description`."""


def metrics() -> Iterator[tuple[str, Any]]:
    """Each with the service that has it."""
    for path in sorted((ROOT / "services").rglob("*.py")):
        if "prometheus_client" in path.read_text("utf-8"):
            parts = path.relative_to(ROOT / "services").with_suffix("").parts
            for value in vars(importlib.import_module(".".join(("repasse", *parts)))).values():
                if isinstance(value, MetricWrapperBase) and not value._labelvalues:
                    yield "any" if parts[0] == "runtime" else parts[0], value


def metric_row(service: str, metric: Any) -> tuple[str, ...]:
    """A label's values are listed if its series start at zero. Otherwise the help names them."""
    (family,) = metric.collect()
    labels = []
    for label in metric._labelnames:
        values = dict.fromkeys(sample.labels[label] for sample in family.samples)
        labels.append(f"`{label}`: {choices(values)}" if values else f"`{label}`")
    name = family.name + "_total" * (family.type == "counter")
    return f"`{name}`", family.type, service, "<br>".join(labels), f"{family.documentation}."


def alert_rows() -> Iterator[tuple[str, ...]]:
    rules = [rule for group in YAML(typ="safe").load(ROOT / ALERTS)["groups"] for rule in group["rules"]]
    for rule in sorted(rules, key=lambda rule: (rule["labels"]["severity"], rule["alert"])):
        condition, _, advice = rule["annotations"]["description"].partition(". ")
        yield f"`{rule['alert']}`", rule["labels"]["severity"], rule.get("for", ""), f"{condition}.", advice


def page() -> str:
    rows = sorted((metric_row(*found) for found in metrics()), key=lambda row: (row[2], row[0]))
    return blocks(
        "# Metrics and alerts",
        notice(f"the metrics' help in services/, and from {ALERTS}"),
        "## Metrics",
        METRICS_INTRODUCTION,
        table(("Metric", "Type", "From", "Labels", "Meaning"), rows),
        "## Alerts",
        ALERTS_INTRODUCTION,
        table(("Alert", "Severity", "For", "Condition", "What to do"), alert_rows()),
    )

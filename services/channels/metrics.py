"""The channels service's metrics. `service` is an adapter's name."""

from prometheus_client import Counter, Gauge


def _counter(name: str, meaning: str, *outcomes: str) -> Counter:
    """Each series starts at zero, or an alert on its increase would miss its first event."""
    counter = Counter(name, meaning, ("service", "outcome"))
    for service in ("whatsapp", "evolution", "chatwoot"):
        for outcome in outcomes:
            counter.labels(service, outcome)
    return counter


WEBHOOKS = _counter(
    "repasse_webhooks", "Webhooks that came in", "stored", "forged", "malformed", "too_large", "too_many", "failed"
)
ARRIVALS = _counter(
    "repasse_arrivals", "Tries at handing a webhook's events to the router", "handed", "postponed", "dropped"
)
FILES = _counter("repasse_fetched_files", "Files that came with messages", "stored", "lost")
SENDS = _counter("repasse_sends", "Tries at a delivery", "sent", "postponed", "failed")
INBOX_AGE = Gauge(
    "repasse_inbox_age_seconds",
    "Age of the database's oldest event that is not yet handed to the router. Take the `max` across replicas",
)

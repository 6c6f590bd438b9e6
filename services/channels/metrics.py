"""The channels service's metrics. `service` is an adapter's name, and each `outcome` is one of a few fixed words."""

from prometheus_client import Counter, Gauge

_LABELS = ("service", "outcome")
WEBHOOKS = Counter("repasse_webhooks", "Webhooks: stored, forged, malformed, too_large, too_many or failed", _LABELS)
ARRIVALS = Counter("repasse_arrivals", "Tries at handing on a webhook's news: handed, postponed or dropped", _LABELS)
FILES = Counter("repasse_fetched_files", "Files that came with messages: stored or lost", _LABELS)
SENDS = Counter("repasse_sends", "Tries at a delivery: sent, postponed or failed", _LABELS)
INBOX_AGE = Gauge("repasse_inbox_age_seconds", "Age of the oldest news not yet handed on, across all replicas")

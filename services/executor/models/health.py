"""Which models are known to be down, from what this replica's own requests met."""

import time
from dataclasses import dataclass, field

from cachetools import FIFOCache
from prometheus_client import Gauge

from ...runtime.workspaces import is_sandbox, owning_workspace

FAULTS = 2
"""So many in a row, and a model is down."""
PROBE_SECONDS = 10.0
_FORGET_SECONDS = 120.0
_PLAIN_HANG_SECONDS = 10.0
_MAX_MODELS = 200

_DOWN = Gauge(
    "repasse_model_down",
    "1 while this replica's requests to a model meet only passing faults or refusals of the account. It names at most"
    " 200 models. Take the `max` across replicas",
    ["model"],
)


@dataclass(slots=True)
class _Outage:
    """The faults since the model last answered anyone."""

    faults: dict[str, int] = field(default_factory=dict)
    """By workspace."""
    witnesses: set[str] = field(default_factory=set)
    """The workspaces for which it is down, other than by a short timeout of their own."""
    last_fault: float = 0
    next_probe: float = 0

    @property
    def is_recent(self) -> bool:
        return time.monotonic() < self.last_fault + _FORGET_SECONDS


class _Outages(FIFOCache[str, _Outage]):
    """Workspaces choose the names of models, and each name is a series."""

    def popitem(self) -> tuple[str, _Outage]:
        model, outage = super().popitem()
        _DOWN.remove(model)
        return model, outage


class ModelHealth:
    """One workspace's faults may come of its own prompt or timeout, so it takes two to mark a model down for all.

    A sandbox's faults count only there, so that no replay keeps a live turn from its model.
    """

    def __init__(self) -> None:
        self._outages = _Outages(_MAX_MODELS)

    def is_down(self, model: str, workspace: str) -> bool:
        if (outage := self._outages.get(model)) is None or not outage.is_recent:
            return False
        faults = max(outage.faults.get(name, 0) for name in (workspace, owning_workspace(workspace)))
        return len(outage.witnesses) > 1 or faults >= FAULTS

    def admits(self, model: str, workspace: str) -> bool:
        """Whether to try a model. One that is down admits a single run now and then, as a probe."""
        if not self.is_down(model, workspace):
            return True
        outage, now = self._outages[model], time.monotonic()
        if due := now >= outage.next_probe:
            outage.next_probe = now + PROBE_SECONDS
        return due

    def answered(self, model: str) -> None:
        if model in self._outages:
            self._outages[model] = _Outage()

    def failed(self, model: str, workspace: str, *, hung_for: float | None = None) -> None:
        outage = self._outage_of(model)
        outage.faults[workspace] = faults = outage.faults.get(workspace, 0) + (1 if hung_for is None else FAULTS)
        if faults >= FAULTS and (hung_for is None or hung_for >= _PLAIN_HANG_SECONDS) and not is_sandbox(workspace):
            outage.witnesses.add(workspace)
        outage.last_fault = time.monotonic()
        outage.next_probe = outage.last_fault + PROBE_SECONDS

    def _outage_of(self, model: str) -> _Outage:
        if (outage := self._outages.pop(model, None)) is None:
            _DOWN.labels(model).set_function(lambda: self._is_witnessed(model))
        self._outages[model] = outage = outage if outage and outage.is_recent else _Outage()
        return outage

    def _is_witnessed(self, model: str) -> bool:
        outage = self._outages.get(model)
        return bool(outage and outage.is_recent and outage.witnesses)

"""The targets, and how a run's results stand against them."""

from typing import NamedTuple

from tests.load.engine import TITLE, TOGETHER
from tests.load.peers.launching import PEERS
from tests.load.scenarios.money import BASELINE, QUICK

_AT_DEFAULTS = {peer.title for peer in PEERS if not peer.variant}
_TUNED = {peer.title for peer in PEERS if peer.variant == "tuned"}


class Target(NamedTuple):
    measure: str
    most: float
    result: float
    unit: str = "×"

    @property
    def met(self):
        return self.result <= self.most


def targets(results):
    """Those that the scenarios which ran can judge."""
    judges = {
        "money": _money,
        "cpu": _cpu,
        "sqlite": _sqlite,
        "http": _http,
        "history": _history,
        "replies": _replies,
        "steady": _steady,
        "stored": _stored,
        "business": _business,
        "search": _search,
        "flood": _flood,
        "crowd": _crowd,
        "campaign": _campaign,
        "backup": _backup,
        "finding": _finding,
    }
    return [
        target for name, judge in judges.items() if name in results for target in judge(results[name], results["sizes"])
    ]


def _money(run, sizes):
    turns = max(sizes["sale_turns"])
    quick = [row["engines"] for row in run["rows"] if (row["gap"], row["turns"]) == (QUICK.title, turns)]
    uncached = max(1 - engines[TITLE].get("read", 0) / engines[TITLE]["input"] for engines in quick)
    yield Target(f"Input not read from the cache, in {turns} turns a minute apart", 20, 100 * uncached, "%")
    if BASELINE not in (own := run["own_tokens"]):
        return
    others = [row["engines"] for row in run["rows"] if row["engines"] not in quick]
    for what, most, rows in (("that conversation", 0.55, quick), ("the worst of the others", 1.05, others)):
        ratio = max(engines[TITLE]["bill"] / engines[BASELINE]["bill"] for engines in rows)
        yield Target(f"The input bill of {what}, against {BASELINE}", most, ratio)
    ratio = max(tokens / own[BASELINE][agent] for agent, tokens in own[TITLE].items())
    yield Target(f"The engine's own tokens in a call, against {BASELINE}", 0.8, ratio)


def _against_peers(measure, most, own, rows):
    if peers := [row for row in rows if row["engine"] in _AT_DEFAULTS]:
        fastest = min(peers, key=lambda row: row["cpu_ms"])
        yield Target(f"{measure}, against the fastest peer ({fastest['engine']})", most, _ratio(own, fastest))


def _ratio(row, other):
    # At tiny sizes a process may use less than one tick of the clock.
    return row["cpu_ms"] / other["cpu_ms"] if other["cpu_ms"] else float("nan")


def _cpu(rows, sizes):
    yield from _against_peers("CPU per turn of four processes", 0.7, rows[0], rows)
    together = next(row for row in rows if row["engine"] == TOGETHER)
    for tuned in (row for row in rows if row["engine"] in _TUNED):
        yield Target("CPU per turn of one process, against the tuned LangGraph", 0.95, _ratio(together, tuned))
    yield Target("Memory of the four services", 420, rows[0]["memory_mb"], " MB")


def _sqlite(rows, sizes):
    for peer in rows[1:]:
        yield Target(f"CPU per turn of one process on SQLite, against {peer['engine']}", 0.7, _ratio(rows[0], peer))


def _history(rows, sizes):
    short, long, longest = (row for row in rows if row["engine"] == TITLE)
    yield from _against_peers(f"CPU per turn after {long['history']:,} turns", 0.6, long, rows)
    measure = f"CPU per turn after {longest['history']:,} turns, against its own after {short['history']:,}"
    yield Target(measure, 1.2, _ratio(longest, short))


def _replies(rows, sizes):
    for routed_by, words, figure, most in (
        ("stage", "by stage", "p50", 1.04),
        ("quiet", "by stage after a quiet minute", "p50", 1.04),
        ("keyword", "by keyword", "p50", 1.05),
        ("speculation", "with speculation", "p50", 1.1),
        ("speculation", "with speculation", "mean", 1.25),
        ("learning", "with learning and speculation", "mean", 1.15),
    ):
        calls = rows[routed_by][f"{figure}_ms"] / 1000 / sizes["model_seconds"]
        yield Target(f"Reply time {words}, {figure}, against one model call", most, calls)
    yield Target("Model calls for a message, with learning and speculation", 1.4, rows["learning"]["calls"])


def _steady(row, sizes):
    _, second, *_, last = row["memory_mb"]
    yield Target("Steady load: messages not answered", 0, row["sent"] - row["completed"], "")
    yield Target("Steady load: memory in the last fifth of the run, against the second", 1.05, last / second)
    yield Target("Steady load: the engine's own time, p99", 100, row["own_ms"].get("p99", float("inf")), " ms")


def _stored(rows, sizes):
    small, large = rows
    ratio, call = max((ms / small["ms"][call], call) for call, ms in large["ms"].items())
    yield Target(f"{large['messages']:,} messages stored, against a tenth: the worst call ({call})", 1.3, ratio)


def _business(run, sizes):
    yield Target(f"An import of {run['import']['rows']:,} rows", 30, run["import"]["seconds"], " s")
    ms, call = max((row["p50"], call) for call, row in run["ms"].items())
    yield Target(
        f"Search, the queue, usage and reports with {run['contacts']:,} contacts: the worst ({call})", 200, ms, " ms"
    )
    old, last = (
        run["ms"][f"`GetFunnelReport`, {when}"]["p50"] for when in ("30 days half a year ago", "the last 30 days")
    )
    yield Target("The report of a month half a year ago, against the last month's", 1.5, old / last)


def _search(run, sizes):
    slowest = max(row["p95_ms"] for row in run["rows"])
    yield Target(f"A search of {run['passages']:,} passages, p95", 50, slowest, " ms")


def _flood(run, sizes):
    yield Target("Reply time beside another workspace's flood, p95", 1_000, run["beside"]["p95_ms"], " ms")


def _crowd(run, sizes):
    for usual, crowded, where in zip(
        run["usual"], run["crowded"], ("on that number", "in another workspace"), strict=True
    ):
        yield Target(f"Reply time beside a crowd of follow-ups {where}, p95", 3, crowded["p95_ms"] / usual["p95_ms"])
    yield Target(
        f"Queries a second with {run['idle']['connections']} idle connections", 100, run["idle"]["queries_a_second"], ""
    )


def _campaign(run, sizes):
    ratio = run["beside"]["p95_ms"] / run["usual"]["p95_ms"]
    yield Target(f"Reply time beside a campaign to {run['total']:,} on that number, p95", 3, ratio)
    yield Target(
        "That campaign, through kills: contacts wrongly sent to or left out", 0, sum(run["wrong"].values()), ""
    )


def _http(rows, sizes):
    for what, (over_grpc, over_http) in (("services apart", rows[:2]), ("one process", rows[2:])):
        yield Target(f"CPU per turn over HTTP, against gRPC: {what}", 1.25, _ratio(over_http, over_grpc))


def _finding(runs, sizes):
    for database in dict.fromkeys(run["database"] for run in runs):
        own = [run for run in runs if run["database"] == database]
        ratio = max(ms / own[0]["ms"][name] for name, ms in own[-1]["ms"].items())
        yield Target(f"The worst search of {own[-1]['messages']:,} messages on {database}, against a tenth", 3, ratio)


def _backup(runs, sizes):
    small, large = runs[0], runs[-1]
    ratio = max(step["memory_mb"] / small["steps"][name]["memory_mb"] for name, step in large["steps"].items())
    yield Target(f"Memory of a backup or a restore of {large['messages']:,} messages, against a tenth", 1.1, ratio)

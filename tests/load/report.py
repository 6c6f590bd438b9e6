"""A run's results as Markdown. In the docs, each section stands between two comments that name it."""

import re

from tests.load.chart import chart, learning_curves
from tests.load.engine import TITLE
from tests.load.scenarios.money import BASELINE
from tests.load.targets import targets
from tests.support.stack import SERVICES

_ROUTES = {
    "stage": "Stage",
    "quiet": "Stage, after a quiet minute",
    "keyword": "Keyword",
    "learning": "Learning, with speculation",
    "speculation": "The model, with speculation",
    "model": "The model",
}


def sections(results):
    writers = {
        "money": _money,
        "cpu": _cpu,
        "sqlite": _sqlite,
        "http": _http,
        "history": _history,
        "replies": _replies,
        "learning": _learning,
        "steady": _steady,
        "soak": _steady,
        "ramp": _ramp,
        "stored": _stored,
        "business": _business,
        "search": _search,
        "flood": _flood,
        "crowd": _crowd,
        "campaign": _campaign,
        "backup": _backup,
        "finding": _finding,
    }
    return {
        "conditions": _conditions(results["conditions"]),
        **{name: write(results[name]) for name, write in writers.items() if name in results},
        **({"llama": _llama(real)} if (real := results.get("money", {}).get("llama")) else {}),
        "targets": _targets(results),
    }


def publish(results, docs):
    page = docs / "reference/performance.md"
    text = page.read_text()
    for name, section in sections(results).items():
        before, _, after = re.split(rf"(?<=<!-- {name} -->)(.*)(?=<!-- /{name} -->)", text, flags=re.DOTALL)
        text = f"{before}\n{section}\n{after}"
    page.write_text(text)
    (docs / "images/performance.svg").write_text(chart(results))
    if "learning" in results:
        (docs / "images/learning.svg").write_text(learning_curves(results["learning"]))


def _table(header, rows):
    alignment = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, alignment, *rows))


def _conditions(run):
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    return (
        f"Measured on {run['date']}, with everything on one machine: {run['cores']} cores of an {run['processor']} and "
        f"{run['memory_gb']} GB of memory, {run['busy_percent']:.0f}% busy before the run.\n{versions}."
    )


def _targets(results):
    def shown(value, unit):
        return f"{value:.2f}×" if unit == "×" else f"{value:,.0f}{unit}"

    rows = (
        (each.measure, f"{each.most:g}{each.unit}", shown(each.result, each.unit), "met" if each.met else "**missed**")
        for each in targets(results)
    )
    return _table(("Measure", "At most", "Result", "Target"), rows)


def _money(run):
    def cells(row, titles):
        engines = row["engines"]
        shown = (f"{each['bill']:,.0f} ({_cached(each):.0%})" if (each := engines.get(t)) else "" for t in titles)
        ratio = f"{engines[TITLE]['bill'] / engines[BASELINE]['bill']:.2f}×" if BASELINE in engines else ""
        return row["gap"], str(row["turns"]), ratio, *shown

    titles, parts = list(run["rows"][0]["engines"]), []
    for provider in dict.fromkeys(row["provider"] for row in run["rows"]):
        rows = (cells(row, titles) for row in run["rows"] if row["provider"] == provider)
        parts.append(_table((f"By {provider}'s rules, with gaps of", "Turns", f"Against {BASELINE}", *titles), rows))
    own = (
        f"{' and '.join(f'{tokens:,.0f} for {agent}' for agent, tokens in agents.items())} in {title}"
        for title, agents in run["own_tokens"].items()
    )
    parts.append(f"The engine's own tokens in a call are {'; '.join(own)}.")
    return "\n\n".join(parts)


def _llama(real):
    rows = ((title, f"{u['input']:,}", f"{u['read']:,}", f"{_cached(u):.0%}") for title, u in real.items())
    return _table(("On llama.cpp", "Prompt tokens", "`cached_tokens`", "Share"), rows)


def _cached(used):
    return used.get("read", 0) / used["input"]


_COSTS = ("CPU (ms)", "Range of the rounds", "PostgreSQL's CPU (ms)", "Memory (MB)", "Sent to the model (kB)")


def _costs(row):
    return (
        f"{row['cpu_ms']:.1f}",
        f"{min(row['cpu_ms_of_rounds']):.1f} to {max(row['cpu_ms_of_rounds']):.1f}",
        f"{row['database_cpu_ms']:.1f}",
        f"{row['memory_mb']:,.0f}",
        f"{row['request_kb']:.1f}",
    )


def _cpu(rows):
    own = next(row for row in rows if row["engine"] == TITLE)
    parts = sorted(((own[f"{service}_cpu_ms"], service) for service in SERVICES), reverse=True)
    return (
        _table(("Engine", *_COSTS), ((row["engine"], *_costs(row)) for row in rows))
        + f"\n\nOf Repasse's CPU, {', '.join(f'{service} takes {ms:.1f} ms' for ms, service in parts)}.\n"
        + f"The caller's gRPC client, which the table leaves out, takes {own['caller_cpu_ms']:.1f} ms."
    )


def _sqlite(rows):
    def cells(row):
        cpu, spread, _, memory, _ = _costs(row)
        return row["engine"], cpu, spread, memory

    return _table(("Engine", "CPU (ms)", "Range of the rounds", "Memory (MB)"), map(cells, rows))


def _history(rows):
    return _table(("Engine", "Turns", *_COSTS), ((row["engine"], f"{row['history']:,}", *_costs(row)) for row in rows))


def _replies(rows):
    def cells(routed_by, row):
        times = (f"{row[figure]:,.0f}" for figure in ("p50_ms", "mean_ms"))
        return _ROUTES[routed_by], *times, f"{row['calls']:.2f}", f"{row['tokens']:,.0f}"

    extra = rows["speculation"]["tokens"] / rows["model"]["tokens"] - 1
    header = "Routed by", "p50 (ms)", "Mean (ms)", "Model calls", "Tokens"
    return _table(header, map(cells, rows, rows.values())) + f"\n\nSpeculation costs {extra:.1%} more tokens."


def _learning(runs):
    def percent(share):
        return "none" if share is None else f"{share:.1%}"

    def cells(run):
        figures = map(percent, (run["share"], run["agreement"], run["worst_stretch"]))
        return f"`{run['file']}`", f"{run['messages']:,}", str(run["children"]), *figures, f"{run['cpu_ms']:.2f}"

    def swap_cells(run):
        swap = run["swap"]
        shares = map(percent, (swap["last_share"], swap["last_agreement"]))
        return f"`{run['file']}`", " and ".join(swap["labels"]), str(swap["wrong"]), str(swap["last_wrong"]), *shares

    header = "File", "Messages", "Children", "No model call", "Agreement", "Worst 500 in a row", "CPU (ms)"
    after_swap = "File", "Swapped", "Decided the old way", "The last, after (messages)", "No model call", "Agreement"
    curves = "![The share of messages decided with no model call, as they come](../images/learning.svg)"
    return "\n\n".join([_table(header, map(cells, runs)), _table(after_swap, map(swap_cells, runs)), curves])


def _steady(row):
    rows = [
        ("Messages answered", f"{row['completed']:,} of {row['sent']:,}"),
        *((f"The engine's own time, {name}", f"{ms:,.0f} ms") for name, ms in row["own_ms"].items() if name != "mean"),
        ("Memory in each fifth of the run (MB)", ", ".join(f"{mb:,.0f}" for mb in row["memory_mb"])),
        *((f"First {kind}", cause) for kind, cause in row["causes"].items()),
    ]
    return _table(("Measure", "Result"), rows)


def _ramp(rows):
    def cells(row):
        own = (f"{row['own_ms'].get(rank, float('inf')):,.0f}" for rank in ("p50", "p99"))
        costs = (f"{row[f'{part}_cpu_ms']:.1f}" for part in ("router", "executor", "crm", "database"))
        written = (f"{row[figure]:.1f}" for figure in ("log_kb", "stored_kb"))
        return str(row["rate"]), "yes" if row["holds"] else "**no**", *own, *costs, *written

    costs = (f"{part} (ms)" for part in ("Router", "Executor", "CRM", "PostgreSQL"))
    header = "Messages a second", "Holds", "p50 (ms)", "p99 (ms)", *costs, "WAL (kB)", "Stored (kB)"
    return _table(header, map(cells, rows))


def _stored(rows):
    small, large = rows
    sizes = (f"{row['contacts']:,} contacts, {row['messages']:,} messages (ms)" for row in rows)
    cells = (
        (call, f"{ms:.2f}", f"{large['ms'][call]:.2f}", f"{large['ms'][call] / ms:.2f}×")
        for call, ms in small["ms"].items()
    )
    return _table(("Call", *sizes, "Ratio"), cells)


def _business(run):
    rows, done = ((call, f"{ms['p50']:.1f}", f"{ms['most']:.1f}") for call, ms in run["ms"].items()), run["import"]
    return _table(("Call", "Median (ms)", "Slowest (ms)"), rows) + (
        f"\n\n{run['contacts']:,} contacts, {run['messages']:,} messages, {run['moves']:,} moves and "
        f"{run['waiting']:,} conversations in the queue. The import of {done['rows']:,} more took "
        f"{done['seconds']:.1f} s. Meanwhile a turn took {done['turn_p50_ms']:.0f} ms at the median, "
        f"and {done['turn_most_ms']:.0f} ms at most."
    )


def _search(run):
    def cells(row):
        return row["by"], *(f"{row[figure]:.1f}" for figure in ("p50_ms", "p95_ms")), f"{row['memory_mb']:,.0f}"

    return (
        _table(("Search by", "p50 (ms)", "p95 (ms)", "The executor's memory (MB)"), map(cells, run["rows"]))
        + f"\n\n{run['passages']:,} passages of {run['chars']:,} characters in all, with vectors of "
        + f"{run['dimensions']:,} dimensions. Before the first search, the executor held {run['idle_mb']:,.0f} MB."
    )


def _flood(run):
    rows = _reply_times("Alone", run["alone"]), _reply_times("Beside the flood", run["beside"])
    ends = ", ".join(f"{count:,} `{code}`" for code, count in sorted(run["flood"].items()))
    return (
        _table(("The other workspace", "Messages", "p50 (ms)", "p95 (ms)", "Slowest (ms)"), rows)
        + f"\n\nThe flood took {run['seconds']:.0f} s, and its calls ended as {ends}."
    )


def _crowd(run):
    rows = [
        _reply_times(f"{where}, {when}", run[key][index])
        for index, where in enumerate(("That number", "Another workspace"))
        for key, when in (("usual", "as usual"), ("crowded", "in the crowd"))
    ]
    return (
        _table(("Live replies", "Messages", "p50 (ms)", "p95 (ms)", "Slowest (ms)"), rows)
        + f"\n\nThe {run['follow_ups']:,} follow-ups took {run['seconds']:.0f} s, and {run['over_the_limit']} sends "
        + f"broke a limit of WhatsApp's.\nWith {run['idle']['connections']} idle connections, all five services made "
        + f"{run['idle']['queries_a_second']:.0f} queries a second."
    )


def _campaign(run):
    rows = _reply_times("As usual", run["usual"]), _reply_times("Beside the campaign", run["beside"])
    counts = (
        "Its {total:,} contacts took {seconds_to_create:.1f} s to gather, and {seconds:.0f} s in all, with {faults} "
        "faults and {opt_outs} opt-outs.\nIt shows {sent:,} sent, {skipped} skipped and {failed} failed. "
        "{repeats_after_a_cut} sends were cut before their record and repeated, and {over_the_limit} broke a limit of "
        "WhatsApp's."
    )
    return (
        _table(("Live replies", "Messages", "p50 (ms)", "p95 (ms)", "Slowest (ms)"), rows)
        + f"\n\n{counts.format(**run)}\n\n"
        + _table(("Checked", "Contacts"), ((what, str(count)) for what, count in run["wrong"].items()))
    )


def _http(rows):
    return _table(("Engine", "CPU (ms)", "Range of the rounds"), ((row["engine"], *_costs(row)[:2]) for row in rows))


def _finding(runs):
    rows = [(f"{name} (ms)", *(f"{run['ms'][name]:,.1f}" for run in runs)) for name in runs[0]["ms"]]
    for title, figure in (("Indexing them all (s)", "seconds"), ("The index, for each message (bytes)", "bytes")):
        rows.append((title, *(f"{run['indexing'][figure]:,.0f}" for run in runs)))
    return _table(("", *(f"{run['database']}, {run['messages']:,}" for run in runs)), rows)


def _backup(runs):
    headings = (f"{run['messages']:,} messages ({unit})" for run in runs for unit in ("s", "MB"))
    rows = (
        (step, *(f"{run['steps'][step][figure]:,.0f}" for run in runs for figure in ("seconds", "memory_mb")))
        for step in runs[0]["steps"]
    )
    return _table(("Step", *headings), rows)


def _reply_times(name, row):
    return name, f"{row['messages']:,}", *(f"{row[figure]:,.0f}" for figure in ("p50_ms", "p95_ms", "max_ms"))

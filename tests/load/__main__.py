"""`make bench`: runs the scenarios, prints their figures against the targets, and can publish them in the docs."""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from tests.load import report
from tests.load.bench import QUICK, Bench, Sizes
from tests.load.conditions import conditions
from tests.load.mock_model import mock_model
from tests.load.peers.launching import PEERS
from tests.load.scenarios import (
    backup,
    business,
    campaign,
    cpu,
    crowd,
    finding,
    flood,
    history,
    http,
    learning,
    money,
    ramp,
    replies,
    search,
    soak,
    sqlite,
    steady,
    stored,
)
from tests.load.workload import ROOT
from tests.support.postgres import Postgres, find_postgres

SCENARIOS = {
    "money": money,
    "cpu": cpu,
    "sqlite": sqlite,
    "http": http,
    "history": history,
    "replies": replies,
    "learning": learning,
    "steady": steady,
    "soak": soak,
    "ramp": ramp,
    "stored": stored,
    "business": business,
    "search": search,
    "finding": finding,
    "flood": flood,
    "crowd": crowd,
    "campaign": campaign,
    "backup": backup,
}
RESULTS = ROOT / ".bench/results.json"


def read_options():
    described = "\n".join(f"  {name:9} {module.__doc__}" for name, module in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        prog="python -m tests.load",
        description=f"Measures Repasse on PostgreSQL and a mock model.\n\nscenarios:\n{described}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all of them")
    parser.add_argument("--no-peers", action="store_true", help="measure Repasse alone, and install nothing")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the benchmark itself")
    parser.add_argument("--keep", action="store_true", help="keep the last figures of the scenarios that are not run")
    parser.add_argument("--publish", action="store_true", help="write the figures and the chart into docs/")
    parser.add_argument(
        "--labelled", action="append", default=[], type=Path, metavar="FILE", help="conversations for `learning`"
    )
    parser.add_argument("--llama", default="", metavar="URL", help="a llama.cpp server's, ending in /v1, for `money`")
    options = parser.parse_args()
    if "learning" in options.scenarios and not options.labelled:
        parser.error("`learning` needs --labelled FILE; docs/reference/performance.md has the format")
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"no scenario is called {min(unknown)!r}; choose from {', '.join(SCENARIOS)}")
    options.scenarios = options.scenarios or [name for name in SCENARIOS if name != "learning" or options.labelled]
    if (options.publish or options.keep) and (options.no_peers or options.quick):
        parser.error("--publish and --keep take runs at full size, with the peers")
    options.kept = json.loads(RESULTS.read_text()) if options.keep and RESULTS.exists() else {}
    if options.publish and (lacking := SCENARIOS.keys() - {"learning", *options.scenarios, *options.kept}):
        parser.error(f"--publish takes every scenario, run now or kept; it lacks {', '.join(sorted(lacking))}")
    if not find_postgres():
        parser.error("install PostgreSQL's server programs; the benchmark starts a cluster of its own")
    return options


async def measure(sizes, peers, options):
    with Postgres(durable=True) as postgres, tempfile.TemporaryDirectory(prefix="repasse-bench-") as folder:
        results = _with_kept({"conditions": conditions(postgres, peers), "sizes": asdict(sizes)}, options.kept)
        async with mock_model() as model:
            bench = Bench(sizes, postgres, model, Path(folder), peers, options.labelled, True, options.llama)
            for name in options.scenarios:
                print(f"{name}: {SCENARIOS[name].__doc__}", file=sys.stderr)
                start = time.monotonic()
                results[name] = await SCENARIOS[name].run(bench)
                RESULTS.write_text(json.dumps(results, indent=2))
                print(f"{name}: done in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return results


def _with_kept(results, kept):
    if not kept:
        return results
    now, then = results["conditions"], kept["conditions"]
    if (now["processor"], json.dumps(results["sizes"])) != (then["processor"], json.dumps(kept["sizes"])):
        sys.exit("--keep: the last figures are of another machine or of other sizes")
    now["versions"] = then["versions"] | now["versions"]
    return kept | results


def main():
    options = read_options()
    peers = PEERS if {"money", "cpu", "sqlite", "history"} & set(options.scenarios) and not options.no_peers else ()
    RESULTS.parent.mkdir(exist_ok=True)
    for peer in peers:
        peer.install()
    results = asyncio.run(measure(QUICK if options.quick else Sizes(), peers, options))
    print(*report.sections(results).values(), f"Every figure is in {RESULTS}", sep="\n\n")
    if options.publish:
        report.publish(results, ROOT / "docs")


if __name__ == "__main__":
    main()

"""What the runs came to, for a terminal and as JUnit XML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from xml.etree import ElementTree

from ..terminal import count, say
from .playing import Run
from .reading import Case

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKS = {"passed": ("PASS ", "green"), "failure": ("FAIL ", "red"), "error": ("ERROR", "yellow")}


@dataclass
class Result:
    case: Case
    least_share: float
    runs: list[Run] = field(default_factory=list)

    @property
    def passes(self) -> int:
        return sum(run.passed for run in self.runs)

    @property
    def status(self) -> Literal["passed", "failure", "error"]:
        """No pass rate excuses an error."""
        if any(run.errors for run in self.runs):
            return "error"
        return "passed" if self.passes / len(self.runs) >= self.least_share else "failure"

    @property
    def rate(self) -> str:
        return f"{self.passes} of {count(len(self.runs), 'run')} passed ({self.passes / len(self.runs):.0%})"

    def troubles(self) -> list[tuple[Run, int]]:
        """The runs that did not pass, errors first. Those that went the very same way are counted as one."""
        alike: dict[tuple[str, ...], list[Run]] = {}
        for run in sorted(self.runs, key=lambda run: not run.errors):
            if not run.passed:
                alike.setdefault((*run.errors, *run.failures, *run.transcript), []).append(run)
        return [(runs[0], len(runs)) for runs in alike.values()]


def show(results: Sequence[Result]) -> None:
    for result in results:
        rate = f"  {result.rate}" if len(result.runs) > 1 else ""
        say(_MARKS[result.status], f" {result.case.scenario.name}", (rate, "dim"))
        for run, times in result.troubles():
            for line in run.transcript:
                say((_indented(line), "dim" if line.startswith(("  ", "(")) else ""))
            for line in run.errors or run.failures:
                say((_indented(line + (f" ({times} runs)" if times > 1 else "")), "yellow" if run.errors else "red"))
            say()
    statuses, runs = [result.status for result in results], [run for result in results for run in result.runs]
    passed, failed, errors = statuses.count("passed"), statuses.count("failure"), statuses.count("error")
    totals = f"{passed} passed, {failed} failed, {count(errors, 'error')}"
    passes = sum(run.passed for run in runs)
    say("\n", (totals, "bold"), f". Pass rate: {passes / len(runs):.0%} ({passes:,} of {count(len(runs), 'run')}).")
    team, judge = [one for run in runs for one in run.usage], [one for run in runs for one in run.judge_usage]
    tokens = sum(usage.input_tokens + usage.output_tokens for usage in (*team, *judge))
    judged = f" and {sum(usage.model_calls for usage in judge):,} by the judge" if judge else ""
    say(f"Cost: {count(sum(usage.model_calls for usage in team), 'model call')}{judged}, {count(tokens, 'token')}.")


def junit(suite_name: str, results: Sequence[Result]) -> bytes:
    """A test case for each scenario, however often it was repeated."""
    statuses = [result.status for result in results]
    totals = {"tests": len(results), "failures": statuses.count("failure"), "errors": statuses.count("error")}
    suites = ElementTree.Element("testsuites", {key: str(total) for key, total in totals.items()})
    suite = ElementTree.SubElement(suites, "testsuite", suites.attrib, name=_xml(suite_name))
    for result in results:
        path, seconds = _xml(str(result.case.path)), sum(run.seconds for run in result.runs)
        about = {"name": _xml(result.case.scenario.name), "classname": path, "file": path, "time": f"{seconds:.3f}"}
        element, troubles = ElementTree.SubElement(suite, "testcase", about), [run for run, _ in result.troubles()]
        told = [result.rate, *("\n".join([*run.transcript, *run.errors, *run.failures]) for run in troubles)]
        if result.status == "passed":
            child = ElementTree.SubElement(element, "system-out")
        else:
            child = ElementTree.SubElement(
                element, result.status, message=_xml((troubles[0].errors or troubles[0].failures)[0])
            )
        child.text = _xml("\n\n".join(told))
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True))


def _indented(text: str) -> str:
    return "      " + text.replace("\n", "\n        ")


def _xml(text: str) -> str:
    """XML has no way to write these characters, not even as references."""
    return _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

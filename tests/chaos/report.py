"""A finished run, in figures."""

import time
from collections import Counter

from rich.console import Console
from rich.table import Table

from repasse.v1 import turn_pb2 as pb
from tests.chaos.team import HOLDING

_EXAMPLES, _KEPT_CONVERSATIONS = 3, 200


def figures(trial):
    logs, records, struck = trial.backend.logs.values(), trial.records.values(), trial.faults.struck
    messages = [sent.message for log in logs for sent in log.sent]
    turns = [turn for record in records for turn in record.turns]
    statuses = Counter(turn.status for turn in turns)
    outcomes = Counter(turn.status for record in records for turn in record.outcomes.values())
    return {
        "Conversations": len(logs),
        "Messages": len(messages),
        "Messages through the outbox": sum(message.enqueued for message in messages),
        "Messages merged into a later one's turn": outcomes[pb.TURN_STATUS_MERGED],
        "Duplicates sent": sum(len(message.repeats) for message in messages),
        "Services killed": struck["kill"],
        "Services frozen": struck["freeze"],
        "PostgreSQL restarts": struck["crash"] + struck["restart"],
        "Model calls": trial.model.calls,
        "Model calls made to fail": trial.model.failures,
        "Model calls during the outage": trial.model.outage_calls,
        "Turns that waited for the provider": sum(_has(turn, pb.REMARK_KIND_WAITED) for turn in turns),
        "Turns completed": statuses[pb.TURN_STATUS_COMPLETED],
        "Turns failed": statuses[pb.TURN_STATUS_FAILED],
        "Turns run again by a new claim": sum(_has(turn, pb.REMARK_KIND_RESTART) for turn in turns),
        **(_of_channels(trial, turns) if trial.plan.channels else _of_the_outbox(trial.backend)),
        "Model calls in the ledger": trial.spent.model_calls if trial.spent else 0,
        "Events": len(trial.follower.events),
        "Notes": sum(len(record.notes) for record in records),
        "Deal moves": sum(bool(move.from_stage) for record in records for move in record.moves),
        "Seconds of sending": round(trial.sending_seconds),
        "The machine's busy share meanwhile, %": round(100 * trial.machine.busy),
        "This process's CPU meanwhile, s": round(trial.machine.own_seconds),
        "Its longest stall, ms": round(1000 * max((stall for *_, stall in trial.machine.samples), default=0)),
    }


def _of_the_outbox(backend):
    offers = [delivery.id for log in backend.logs.values() for delivery in log.deliveries]
    return {"Deliveries": len(set(offers)), "Deliveries offered again": len(offers) - len(set(offers))}


def _of_channels(trial, turns):
    held = sum(turn.HasField("held_reply") for turn in turns)
    return {
        **_of_whatsapp(trial.backend, held),
        "Replies mended": sum(_has(turn, pb.REMARK_KIND_CHECK) and not turn.HasField("held_reply") for turn in turns),
        "Replies held": held,
        **_of_approvals(trial.desk, turns),
        **_of_campaigns(trial.campaigns),
        **_of_opt_outs(trial.opt_outs),
    }


def _of_whatsapp(meta, held):
    texts = [send.text for log in meta.logs.values() for send in log.sends]
    distinct = len(set(texts) - {HOLDING}) + min(held, texts.count(HOLDING))
    return {
        "Webhooks retried": meta.retries,
        "Replies sent": distinct,
        "Sends repeated": len(texts) - distinct,
        "Requests that WhatsApp refused": len(meta.number.violations),
        **{f"  {why}": count for why, count in Counter(meta.number.violations).items()},
    }


def _of_approvals(desk, turns):
    outcomes = Counter(desk.outcome_of(approval.id) for turn in turns for approval in turn.approvals)
    return {
        "Approvals given": outcomes["done"],
        "Approvals refused": outcomes["refused"],
        "Approvals expired": outcomes["expired"],
        "Deciders who came second": sum(one.result == "ALREADY_DECIDED" for two in desk.votes.values() for one in two),
        "Approved calls repeated": len(desk.calls) - len({call.key for call in desk.calls}),
    }


def _of_campaigns(campaigns):
    audience, progress = campaigns.audience, campaigns.progress
    return {
        "Campaign contacts": len(audience.phones),
        "Campaign contacts reached": len(audience.got_at),
        "Campaign contacts who opted out": len(audience.opted_out_at),
        "Campaign messages skipped": progress.skipped,
        "Campaign messages failed": progress.failed,
        "Campaign sends repeated": audience.repeats,
    }


def _of_opt_outs(number):
    return {
        "Opt-outs with a reminder in the outbox": len(number.opted_out_at),
        "Other contacts reminded": len(number.reminded_at.keys() - number.opted_out_at.keys()),
    }


def show(trial, console):
    table = Table(f"Seed {trial.plan.seed}, {trial.seconds:.0f} s", "")
    table.columns[1].justify = "right"
    with trial.guard():
        for name, count in figures(trial).items():
            table.add_row(name, f"{count:,}")
    table.add_section()
    for kind, found in trial.violations.items():
        table.add_row(kind, f"{len(found):,}", style="bold red" if found else "green")
    console.print(table)
    for kind, found in trial.violations.items():
        for violation in found[:_EXAMPLES]:
            console.print(f"{kind}: {violation}", markup=False, highlight=False, soft_wrap=True)


def keep(trial):
    """Beside the services' logs, what it takes to understand a violation without another run."""
    found = [(kind, what) for kind, all_ in trial.violations.items() for what in all_]
    with (trial.folder / "report.txt").open("w") as file:
        show(trial, Console(file=file, width=120))
    (trial.folder / "violations.txt").write_text("".join(f"{kind}: {what}\n" for kind, what in found))
    moments = [(start, f"{one.action} {one.victim}, until {end:.2f}") for one, start, end in trial.faults.spans]
    moments += [(at, f"{busy:.0%} busy, stalled for {stall:.2f} s") for at, busy, stall in trial.machine.samples]
    offset = time.time() - time.monotonic()
    lines = (f"{at:.2f} {time.strftime('%T', time.gmtime(at + offset))} UTC {what}\n" for at, what in sorted(moments))
    (trial.folder / "timeline.txt").write_text("".join(lines))
    addresses = dict.fromkeys(what.partition(":")[0] for _, what in found)
    for address in [one for one in addresses if one in trial.records][:_KEPT_CONVERSATIONS]:
        parts = vars(trial.backend.logs[address]) | vars(trial.records[address])
        (trial.folder / f"{address}.txt").write_text("".join(f"{name}: {part}\n\n" for name, part in parts.items()))


def _has(turn, remark):
    return any(step.remark.kind == remark for step in turn.trail)

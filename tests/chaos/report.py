"""A finished run, in figures."""

from collections import Counter

from rich.table import Table

from repasse.v1 import turn_pb2 as pb

_EXAMPLES = 3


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
        **(_of_whatsapp if trial.plan.channels else _of_the_outbox)(trial.backend),
        **(_of_opt_outs(trial.opt_outs) if trial.opt_outs else {}),
        "Model calls in the ledger": trial.spent.model_calls,
        "Events": len(trial.follower.events),
        "Notes": sum(len(record.notes) for record in records),
        "Deal moves": sum(bool(move.from_stage) for record in records for move in record.moves),
    }


def _of_the_outbox(backend):
    offers = [delivery.id for log in backend.logs.values() for delivery in log.deliveries]
    return {"Deliveries": len(set(offers)), "Deliveries offered again": len(offers) - len(set(offers))}


def _of_whatsapp(meta):
    texts = [send.text for log in meta.logs.values() for send in log.sends]
    return {
        "Webhooks retried": meta.retries,
        "Replies sent": len(set(texts)),
        "Sends repeated": len(texts) - len(set(texts)),
        "Requests that WhatsApp refused": len(meta.number.violations),
    }


def _of_opt_outs(number):
    return {
        "Opt-outs with a reminder in the outbox": len(number.opted_out_at),
        "Other contacts reminded": len(number.reminded_at.keys() - number.opted_out_at.keys()),
    }


def show(trial, console):
    table = Table(f"Seed {trial.plan.seed}, {trial.seconds:.0f} s", "")
    table.columns[1].justify = "right"
    for name, count in figures(trial).items():
        table.add_row(name, f"{count:,}")
    table.add_section()
    for kind, found in trial.violations.items():
        table.add_row(kind, f"{len(found):,}", style="bold red" if found else "green")
    console.print(table)
    for kind, found in trial.violations.items():
        for violation in found[:_EXAMPLES]:
            console.print(f"{kind}: {violation}", markup=False, highlight=False, soft_wrap=True)


def _has(turn, remark):
    return any(step.remark.kind == remark for step in turn.trail)

"""`chat` and `contact`."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.support.fake_model import Answer

TO_ANA = Answer(calls=[("transfer_to_agent", {"agent_name": "Ana"})])


async def test_chat_on_a_file_shows_who_replied_why_the_stage_and_the_tags(offline, team):
    result = await offline("chat", "team.yaml", stdin="Quero comprar\n\nE agora?\n")
    assert re.sub(r" · [\d.]+ s\n", "\n", result.out).splitlines() == [
        "> Quero comprar",
        "  Loja → Ana (chosen by the model)",
        "  Ana calls move_deal(Proposta)",
        "  Ana calls add_tag(quente)",
        "Ana: Vou preparar a proposta.",
        "  stage: Proposta · tags: quente · 3 scripted model calls",
        "> E agora?",
        "  Loja → Bia (owns the stage Proposta; no model call)",
        "Bia: Olá!",
        "  stage: Proposta · tags: quente · 1 scripted model call",
    ]
    assert result.err.startswith("team.yaml:12: warning: ") and result.err.count("\n") == 1
    assert [path.name for path in offline.folder.iterdir()] == ["team.yaml"]


async def test_a_named_contact_goes_on_where_it_stopped(repasse, published):
    await repasse("chat", published, "--contact", "+55 31 98888-8888", "-m", "Quero comprar")
    assert "\nBia: " in (await repasse("chat", published, "--contact", "5531988888888", "-m", "Oi")).out
    assert "\nAna: " in (await repasse("chat", published, "-m", "Oi")).out


async def test_a_models_text_cannot_restyle_or_clear_the_terminal(repasse, team, workspace, model):
    model.replay(TO_ANA, "[red]Oi[/] :smile: \x1b[2J\u202e")
    await repasse("apply", team, "--model", "chat/x")
    result = await repasse("chat", workspace, "-m", "Oi", "--var", "cidade=Natal=RN", "-v")
    assert "Ana: [red]Oi[/] :smile: \\u001b[2J\\u202e\n" in result.out
    assert "Ana asks chat/x: " in result.out
    assert "Você atende em Natal=RN." in model.calls[1].system
    assert "\n".join(f"  │ {line}".rstrip() for line in model.calls[1].system.splitlines()) in result.out


async def test_a_failed_turn_shows_its_cause_and_exits_1(repasse, team, workspace, model):
    model.replay(Answer(status=401))
    await repasse("apply", team, "--model", "chat/x")
    assert re.search(r"^  failed: .*401", (await repasse("chat", workspace, "-m", "Oi", status=1)).out, re.MULTILINE)


async def test_a_hand_over_and_the_silence_after_it_are_explained(repasse, team, workspace, model):
    model.replay(TO_ANA, Answer(calls=[("hand_to_human", {"reason": "pediu"})]))
    await repasse("apply", team, "--model", "chat/x")
    result = await repasse("chat", workspace, "-m", "Quero uma pessoa", "-m", "Alô?")
    assert "a person was called" in result.out and "no reply: the AI is paused" in result.out


async def test_chat_refuses_what_it_cannot_honour(repasse, published):
    for options, cause in (
        (("--job", "--contact", "1"), "a job has no contact"),
        (("--model", "chat/x"), "--model goes with a file"),
        (("--agent", "outro"), "use one of: loja"),
        (("--var", "uf=PE"), "it declares: cidade"),
    ):
        assert cause in (await repasse("chat", published, "-m", "Oi", *options, status=1)).err
    assert "UTF-8" in (await repasse("chat", published, stdin="Olá\n".encode("cp1252"), status=1)).err
    assert "'ninguem'" in (await repasse("chat", "ninguem", status=1)).err


async def test_a_contact_is_exported_as_json_and_erased_only_when_confirmed(repasse, published):
    await repasse("chat", published, "--contact", "5531988888888", "--name", "Conceição", "-m", "Olá \x1b[0m")
    assert "--yes" in (await repasse("contact", "erase", published, "5531988888888", status=1)).err
    records = json.loads((await repasse("contact", "export", published, "+55 31 98888-8888")).out)
    assert records[0]["contact"]["name"] == "Conceição"
    assert [record["message"]["text"] for record in records if "message" in record] == ["Olá \x1b[0m", "Olá!"]

    erase = ("contact", "erase", published, records[0]["contact"]["id"], "--id", "--yes")
    assert (await repasse(*erase)).out == "Erased.\n"
    assert "nothing was erased" in (await repasse(*erase)).out
    assert (await repasse("contact", "export", published, "5531988888888", status=1)).out == ""


@pytest.mark.parametrize("ending", ["Ctrl-D", "Ctrl-C"])
async def test_chat_at_a_terminal_prompts_and_leaves_nothing_behind(offline, team, ending):
    keyboard, terminal = os.openpty()
    options = {"stdin": Path(os.ttyname(terminal)), "env": {"TMPDIR": str(offline.folder)}}
    async with offline.started("chat", team, until="Ctrl-D ends", **options) as chat:
        os.write(keyboard, "Troca, por favor. É urgente\n".encode())
        await chat.wait(until=" s\n> ")
        if ending == "Ctrl-D":
            os.write(keyboard, b"\x04")
            assert await chat.wait() == 0
        else:
            assert await chat.stop(signal.SIGINT) == 130
    os.close(keyboard)
    os.close(terminal)
    assert "\nJosé: Olá!\n" in chat.out
    assert not list(offline.folder.glob("repasse-*"))


async def test_a_held_reply_shows_with_its_fault(repasse, team, workspace, model):
    model.replay(TO_ANA, "Custa R$ 5.")
    await repasse("apply", team, "--model", "chat/x")
    result = await repasse("chat", workspace, "-m", "Oi", status=1)
    assert "held for a person: Custa R$ 5.\n    The amount “R$ 5” has no source.\n" in result.out

"""A real voice note through a real transcription server, and files through a real S3 server."""

import os
import random
import subprocess
from io import BytesIO

import pytest
from obstore.store import S3Store

from repasse.client import Client
from repasse.team.folding import fold_text
from tests.router.office import PHONE, Offices, agent, prompt, transfers, triage
from tests.support.media import attached, picture
from tests.support.stack import ADMIN_KEY, running

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]


def setting(name):
    return os.environ.get(f"REPASSE_LIVE_{name}") or pytest.skip(f"set REPASSE_LIVE_{name}")


@pytest.fixture
def voice_note(tmp_path):
    wav, ogg = tmp_path / "note.wav", tmp_path / "note.ogg"
    setting("TRANSCRIPTION_URL")
    words = "Bom dia, quero falar com um advogado"
    subprocess.run(["espeak-ng", "-v", "pt-br", "-s", "140", "-w", wav, words], check=True)
    subprocess.run(["opusenc", "--quiet", wav, ogg], check=True)
    return ogg.read_bytes()


async def test_a_voice_note_in_portuguese_is_routed_by_its_words(voice_note, model, tmp_path):
    ears = {"api": "chat", "base_url": setting("TRANSCRIPTION_URL"), "api_key": setting("KEY")}
    team = triage(agent("Ana"), agent("Bia", act_when={"keywords": ["bom dia"]}), shortcuts={"keywords": True})
    async with running(data_dir=tmp_path, providers=model.providers | {"ears": ears}) as stack:
        office = await Offices(stack)(team, transcription_model=f"ears/{setting('TRANSCRIPTION_MODEL')}")
        request = {"text": "", "attachments": [await attached(office, voice_note, "audio")]}
        turn = await office.outcome(await office.enqueue(**request))
    assert transfers(turn) == [("Bia", "keyword")]
    assert "advogado" in fold_text(prompt(model.calls[-1]))


async def test_files_are_stored_shown_and_erased_on_s3(model, tmp_path, monkeypatch):
    for name in ("ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.setenv(f"AWS_{name}", setting(f"S3_{name}"))
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    url, large = setting("S3_URL"), random.Random(1).randbytes(23 << 20)
    async with (
        running(data_dir=tmp_path, providers=model.providers, media_url=url) as stack,
        Client(stack.address, ADMIN_KEY) as client,
    ):
        office = await Offices(stack)(agent("Ana"))
        id_ = await client.upload(office.workspace, large)
        await client.download(office.workspace, id_, into := BytesIO())
        assert into.getvalue() == large
        await office.send(
            attachments=[{"kind": "document", "media_id": id_}, await attached(office, picture(), "image")]
        )
        assert [file.mime_type for file in model.calls[0].files] == ["image/jpeg"]

        objects = S3Store.from_url(url).list
        assert len(await objects(office.workspace).collect_async()) == 2
        await office.EraseContact(address=PHONE)
        assert await objects(office.workspace).collect_async() == []

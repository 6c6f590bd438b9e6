import hashlib
import random
from io import BytesIO

import pytest

from repasse.client import Client
from repasse.router.media import files
from repasse.router.media import storage as media
from repasse.router.media.object_store import MediaStore
from repasse.runtime.errors import (
    InvalidArgument,
    NotFound,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
)
from repasse.v1.config_pb2 import CreateApiKeyRequest
from repasse.v1.router_pb2 import UploadMediaRequest
from tests.deploy.bucket import bucket
from tests.router.office import PHONE, Offices, agent, remarks, status
from tests.support.media import attached, pdf, picture, voice_note
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

LARGE = random.Random(1).randbytes(7 * files.PIECE_BYTES + 5)


@pytest.fixture(scope="module")
async def with_folder(services, new_storage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    async with services(**new_storage(), media_url=f"file://{folder}", lease_seconds=1.5) as stack:
        stack.folder = folder
        yield stack


@pytest.fixture
async def office(with_folder, model):
    return await Offices(with_folder)(agent("Ana"))


@pytest.fixture
async def client(sqlite_stack):
    async with Client(sqlite_stack.address, ADMIN_KEY) as client:
        yield client


async def test_a_file_comes_back_whole_or_in_pieces_and_only_to_its_own_workspace(office):
    async with Client(office.stack.address, ADMIN_KEY) as client:
        id_ = await client.upload(office.workspace, LARGE, file_name="C:\\fotos\\a\u202egpj.bin")
        about = await client.download(office.workspace, id_, into := BytesIO())
    assert (into.getvalue() == LARGE, about.file_name, about.size) == (True, "agpj.bin", len(LARGE))
    assert (await office.GetMedia(media_id=id_)).content == LARGE
    assert max([len(piece.content) async for piece in office.GetMediaStream(media_id=id_)]) == files.PIECE_BYTES
    other = await Offices(office.stack)(agent("Ana"))
    for wrong in (id_, f"../{office.workspace}/{id_}", "file_" + "0" * 64, ""):
        with pytest.raises(NotFound) as refusal:
            await other.GetMedia(media_id=wrong)
        assert refusal.value.reason == "MEDIA_NOT_FOUND"


async def test_a_file_is_what_its_bytes_say(open_team):
    office = await open_team(agent("Ana"))
    for content, declared, served in [
        (picture(), "text/html", "image/jpeg"),
        (pdf(), "", "application/pdf"),
        (voice_note(), "audio/ogg; codecs=opus", "audio/ogg"),
        (b"<html><script>alert(1)</script>", "image/png", "application/octet-stream"),
        (b"<html><script>alert(1)</script>", "text/html", "application/octet-stream"),
        (b"<svg onload='alert(1)'/>", "image/svg+xml", "application/octet-stream"),
        (b"a,b", "text/csv", "text/csv"),
    ]:
        id_ = (await office.UploadMedia(content=content, mime_type=declared)).media_id
        assert (await office.GetMedia(media_id=id_)).mime_type == served


async def test_sizes_past_the_limits_are_refused_in_words(open_team, client, monkeypatch):
    office = await open_team(agent("Ana"))
    id_ = await client.upload(office.workspace, LARGE)
    monkeypatch.setattr(files, "MAX_BYTES", 2 << 20)
    monkeypatch.setattr(files, "MAX_WHOLE_BYTES", 2 << 20)
    for call in (
        client.upload(office.workspace, LARGE),
        office.UploadMedia(content=LARGE),
        office.GetMedia(media_id=id_),
    ):
        with pytest.raises(InvalidArgument, match="more than 2 MiB") as refusal:
            await call
        assert refusal.value.reason == "MEDIA_TOO_LARGE"
    with pytest.raises(InvalidArgument, match="content: is required"):
        await client.upload(office.workspace, b"")
    with pytest.raises(InvalidArgument, match="no request"):
        await client.router.UploadMediaStream([])


async def test_a_stream_is_admitted_by_its_first_request(open_team, client):
    own, other = await open_team(agent("Ana")), await open_team(agent("Ana"))
    key = (await client.config.CreateApiKey(CreateApiKeyRequest(workspace=own.workspace, name="backend"))).key
    with pytest.raises(Unauthenticated):
        await client.with_key("wrong").upload(own.workspace, LARGE)
    with pytest.raises(PermissionDenied):
        await client.with_key(key).upload(other.workspace, LARGE)
    pieces = [UploadMediaRequest(workspace=office.workspace, content=b"ab") for office in (own, other)]
    id_ = (await client.with_key(key).router.UploadMediaStream(pieces)).media_id
    assert (await own.GetMedia(media_id=id_)).content == b"abab"


async def test_an_error_in_reading_the_source_reaches_the_caller(open_team, client):
    office, source = await open_team(agent("Ana")), BytesIO()
    source.close()
    with pytest.raises(ValueError, match="closed file"):
        await client.upload(office.workspace, source)


async def test_by_default_sqlite_keeps_files_in_a_folder_and_postgresql_in_the_database(open_office):
    office = await open_office(agent("Ana"))
    async with Client(office.stack.address, ADMIN_KEY) as client:
        id_ = await client.upload(office.workspace, LARGE)
        await client.download(office.workspace, id_, back := BytesIO())
        assert back.getvalue() == LARGE
        on_disk = (office.stack.settings.data_dir / "media" / office.workspace / id_).exists()
        assert on_disk == (not office.stack.settings.database_url)
        await office.send("veja", attachments=[{"kind": "document", "media_id": id_}])
        await office.EraseContact(address=PHONE)
        with pytest.raises(NotFound):
            await client.download(office.workspace, id_, back)


def stored(office):
    return {path.name for path in (office.stack.folder / office.workspace).glob("*")}


async def holds(office, *attachments):
    return stored(office) == {attachment["media_id"] for attachment in attachments}


async def test_a_message_names_only_its_workspaces_files_and_gets_their_true_type(office):
    other = await Offices(office.stack)(agent("Ana"))
    id_ = (await office.UploadMedia(content=pdf(), file_name="laudo.pdf")).media_id
    attachments = [{"kind": "image", "mime_type": "image/png", "media_id": id_}]
    for call in (other.enqueue, lambda **fields: other.RecordMessage(contact={"address": PHONE}, **fields)):
        with pytest.raises(NotFound, match=id_):
            await call(attachments=attachments)
    assert not (await other.ListConversations()).conversations
    (kept,) = (await office.RecordMessage(contact={"address": PHONE}, attachments=attachments)).message.attachments
    assert (kept.mime_type, kept.file_name) == ("application/pdf", "laudo.pdf")


async def test_files_are_exported_and_erased_with_their_last_contact(office):
    own, shared = await attached(office, LARGE), await attached(office, b"brochure")
    await office.send(attachments=[own, shared, own])
    await office.RecordMessage(contact={"address": "5531977776666"}, attachments=[shared])
    pieces = await office.records("media")
    assert b"".join(one.piece.content for one in pieces if one.media_id == own["media_id"]) == LARGE
    assert {one.media_id for one in pieces} == stored(office)
    await office.EraseContact(address=PHONE)
    assert stored(office) == {shared["media_id"]}
    assert (await office.GetMedia(media_id=shared["media_id"])).content == b"brochure"
    await office.EraseContact(address="5531977776666")
    assert stored(office) == set()


async def test_an_erasure_fails_until_the_bytes_are_gone(office, monkeypatch):
    async def failing(store, file):
        raise Unavailable("down")

    await office.send(attachments=[attachment := await attached(office, b"secret")])
    with monkeypatch.context() as patch:
        patch.setattr(MediaStore, "delete", failing)
        for _ in range(2):
            with pytest.raises(Unavailable):
                await office.EraseContact(address=PHONE)
        assert stored(office)
        with pytest.raises(NotFound):
            await office.GetMedia(media_id=attachment["media_id"])
    assert ((await office.EraseContact(address=PHONE)).erased, stored(office)) == (True, set())


async def test_an_upload_that_no_message_names_is_deleted(office, monkeypatch):
    await office.send(attachments=[named := await attached(office, b"named")])
    waiting = await attached(office, b"waiting")
    monkeypatch.setattr(media, "UNUSED_SECONDS", 1)
    await attached(office, b"forgotten")
    await eventually(lambda: holds(office, named, waiting))


async def test_a_file_of_the_workspace_needs_no_media_store(open_office):
    office = await open_office(
        agent("Ana"), files=[{"name": "t", "description": "d", "path": "a/t.doc", "content": b"x"}]
    )
    id_ = f"file_{hashlib.sha256(b'x').hexdigest()}"
    got = await office.GetMedia(media_id=id_)
    assert (got.content, got.file_name, got.mime_type) == (b"x", "t.doc", "application/msword")
    with pytest.raises(NotFound):
        await (await open_office(agent("Ana"))).GetMedia(media_id=id_)


async def test_a_store_that_fails_refuses_uploads_and_stops_no_turn(services, model, tmp_path, monkeypatch):
    for name, value in {"ENDPOINT_URL": model.url, "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setattr(files, "_READ_RETRY_SECONDS", 0)
    # The model's server answers 404, as S3 does for a bucket that is not there.
    async with services(data_dir=tmp_path, media_url="s3://missing") as stack:
        with pytest.raises(Unavailable, match="the media store failed"):
            await attached(await Offices(stack)(agent("Ana")), picture())
    async with services(data_dir=tmp_path) as stack:
        office = await Offices(stack)(agent("Ana"))
        lost, blocked = await attached(office, picture()), await attached(office, picture())
        folder = tmp_path / "media" / office.workspace
        for attachment in (lost, blocked):
            (folder / attachment["media_id"]).unlink()
        (folder / blocked["media_id"]).symlink_to(blocked["media_id"])
        turn = await office.send(attachments=[lost, blocked])
    reasons = [remark.partition(": ")[2] for remark in remarks(turn, "file_unread")]
    assert (status(turn), reasons) == ("completed", ["it is not stored", "it could not be fetched just now"])


async def test_an_erasure_deletes_the_file_from_a_bucket_with_no_bulk_delete(services, tmp_path, monkeypatch):
    (folder := tmp_path / "bucket").mkdir()
    async with bucket(folder) as s3:
        variables = {
            "ENDPOINT_URL": s3.url,
            "ACCESS_KEY_ID": "dummy",
            "SECRET_ACCESS_KEY": "dummy",
            "ALLOW_HTTP": "true",
        }
        for name, value in variables.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        async with services(data_dir=tmp_path, media_url="s3://files") as stack:
            office = await Offices(stack)(agent("Ana"))
            await office.send(attachments=[await attached(office, b"secret")])
            assert len(list(folder.iterdir())) == 1
            assert ((await office.EraseContact(address=PHONE)).erased, list(folder.iterdir())) == (True, [])

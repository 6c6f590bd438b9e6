import random
from io import BytesIO

import pytest

from repasse.client import Client
from repasse.router.media import files
from repasse.runtime.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated
from repasse.v1.config_pb2 import CreateApiKeyRequest
from repasse.v1.router_pb2 import UploadMediaRequest
from tests.router.office import Offices, agent
from tests.support.media import pdf, picture, voice_note
from tests.support.stack import ADMIN_KEY

LARGE = random.Random(1).randbytes(7 * files.PIECE_BYTES + 5)


@pytest.fixture(scope="module")
async def with_folder(services, new_storage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    async with services(**new_storage(), media_url=f"file://{folder}") as stack:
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
    monkeypatch.setattr(files, "MOST_BYTES", 2 << 20)
    monkeypatch.setattr(files, "MOST_WHOLE_BYTES", 2 << 20)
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


async def test_only_sqlite_has_a_folder_by_default(open_office):
    office = await open_office(agent("Ana"))
    async with Client(office.stack.address, ADMIN_KEY) as client:
        if office.stack.settings.database_url:
            with pytest.raises(FailedPrecondition, match="set REPASSE_MEDIA_URL"):
                await client.upload(office.workspace, LARGE)
        else:
            id_ = await client.upload(office.workspace, b"abc")
            assert (office.stack.settings.data_dir / "media" / office.workspace / id_).read_bytes() == b"abc"

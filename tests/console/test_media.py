from repasse.v1.router_pb2 import ListConversationsRequest, UploadMediaRequest
from tests.support.media import picture, voice_note


async def test_staff_open_files_and_none_can_run(person, new_person, office, stack):
    contents = {"image/png": picture(kind="PNG"), "audio/ogg": voice_note(), "text/html": b"<script>alert(1)</script>"}
    attachments = []
    for declared, content in contents.items():
        upload = UploadMediaRequest(
            workspace=office.workspace, content=content, mime_type=declared, file_name='a".html'
        )
        attachments.append({"kind": "file", "media_id": (await stack.router.UploadMedia(upload)).media_id})
    await office.receive("segue", attachments=attachments)
    (listed,) = (
        await stack.router.ListConversations(ListConversationsRequest(workspace=office.workspace))
    ).conversations
    page = await person.open(f"/inbox/{listed.id}")

    image = await person.open(page.find("div[@class='bubble']//img")[0].get("src"))
    assert (image.body, image.headers["content-type"]) == (contents["image/png"], "image/png")
    audio = await person.open(page.find("audio")[0].get("src"), headers={"range": "bytes=0-3"})
    assert (audio.status, audio.body, audio.headers["content-type"]) == (206, b"OggS", "audio/ogg")
    link = page.find("div[@class='bubble']//a")[-1].get("href")
    other = await person.open(link)
    assert (other.body, other.headers["content-type"]) == (contents["text/html"], "application/octet-stream")
    assert other.headers["content-disposition"].startswith("attachment")
    assert other.headers["x-content-type-options"] == "nosniff"
    assert (await person.open("/media/media_0")).status == 404
    assert (await (await new_person()).open(link)).url.path == "/sign-in"

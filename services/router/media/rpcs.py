"""The RPCs that take and give files."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb

from .files import Files


@dataclass(frozen=True)
class MediaRpcs:
    files: Files

    async def UploadMedia(self, request: pb.UploadMediaRequest) -> pb.UploadMediaResponse:
        return pb.UploadMediaResponse(media_id=await self.files.upload(request))

    async def UploadMediaStream(
        self, first: pb.UploadMediaRequest, rest: AsyncIterator[pb.UploadMediaRequest]
    ) -> pb.UploadMediaResponse:
        return pb.UploadMediaResponse(media_id=await self.files.upload(first, rest))

    async def GetMedia(self, request: pb.GetMediaRequest) -> pb.GetMediaResponse:
        (whole,) = [piece async for piece in self.files.download(request, whole=True)]
        return whole

    def GetMediaStream(self, request: pb.GetMediaRequest) -> AsyncIterator[pb.GetMediaResponse]:
        return self.files.download(request, whole=False)

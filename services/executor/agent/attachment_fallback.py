"""Which of a prompt's files each model does without, so that no file costs a contact their answer."""

from repasse.internal.v1.executor_pb2 import RunRequest

from ..models.files import PDF
from ..models.providers import Providers


class AttachmentFallback:
    """A refusal does not say which file it is about, so they go in groups: the earlier ones, then PDFs, then images."""

    def __init__(self, request: RunRequest, providers: Providers) -> None:
        self._providers = providers
        earlier = [file for message in request.history for file in message.files if file.content]
        latest = [file for file in request.input_files if file.content]
        self._pdfs = {file.media_id for file in (*earlier, *latest) if file.mime_type == PDF}
        self._images = {file.media_id for file in (*earlier, *latest)} - self._pdfs
        self._latest = {file.media_id for file in latest}
        self._withheld: dict[str, frozenset[str]] = {}
        self._suspects: dict[str, set[str]] = {}

    def of(self, model: str) -> frozenset[str]:
        if model not in self._withheld:
            profile, every = self._providers.profile(model), self._pdfs | self._images
            self._withheld[model] = frozenset(
                id_
                for id_ in every
                if (model, id_) in self._providers.refused_files
                or not (profile.documents if id_ in self._pdfs else profile.images)
            )
        return self._withheld[model]

    def widen(self, model: str, *, spare_latest_images: bool = False, remember: bool = True) -> int:
        """Withholds the next group, and says how many files that is."""
        groups = [
            (self._pdfs | self._images) - self._latest,
            self._pdfs,
            set() if spare_latest_images else self._images,
        ]
        if group := next(filter(None, (group - self.of(model) for group in groups)), set()):
            self._withheld[model] |= group
            self._suspects[model] = group if remember else set()
        return len(group)

    def answered(self, model: str) -> None:
        """The last group held the cause, so later turns do not ask with it."""
        for id_ in self._suspects.pop(model, ()):
            self._providers.refused_files[model, id_] = None

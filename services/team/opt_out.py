"""The messages by which a contact opts out, with no model to judge them."""

from repasse.v1.workspace_pb2 import WorkspaceFile

from .folding import words

# Not `cancelar`, which is as likely to be about an appointment.
STOP_WORDS = (
    *("pare", "parar", "sair", "stop", "descadastrar", "descadastre", "unsubscribe", "cancelar inscrição"),
    *("parar de receber", "parar promoções", "não quero mais receber", "não quero mais receber mensagens"),
    *("pare de me mandar mensagem", "pare de me mandar mensagens", "não me mande mais mensagens"),
    *("pare de mandar mensagem", "pare de mandar mensagens", "para de me mandar mensagem", "para de mandar mensagem"),
    *("pare por favor", "por favor pare", "parar por favor", "sair da lista"),
)
MAX_CHARS = 200
_FOLDED = [words(phrase) for phrase in STOP_WORDS]


def is_stop_word(text: str, file: WorkspaceFile) -> bool:
    """Whether a whole message is one, but for case, accents, punctuation and emoji."""
    said = words(text) if len(text.strip()) <= MAX_CHARS else []
    return bool(said) and said in (map(words, file.opt_out_words) if file.opt_out_words else _FOLDED)

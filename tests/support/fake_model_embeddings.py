"""The embeddings API, with a model whose meaning is a text's words and a few synonyms."""

import base64
import re
import zlib
from array import array

from tests.support.fake_model_apis import require

_SYNONYMS = {"demitida": "dispensa", "grávida": "gestante"}
_PLACES_OF_A_WORD = 4


def texts_in(body):
    texts = body["input"]
    require(body.keys() <= {"model", "input", "encoding_format", "dimensions", "user"}, "an unknown parameter")
    require(0 < len(texts) <= 2_048, "`input` takes 1 to 2,048 texts")
    require(all(isinstance(text, str) and text for text in texts), "an input cannot be empty")
    return texts


def vectors_of(texts, dimensions=96):
    vectors = [[0.001] * dimensions for _ in texts]
    for text, vector in zip(texts, vectors, strict=True):
        for word in set(re.findall(r"\w+", text.lower())):
            for salt in range(_PLACES_OF_A_WORD):
                place, sign = divmod(zlib.crc32(f"{_SYNONYMS.get(word, word)}{salt}".encode()) // 7, 2)
                vector[place % dimensions] += sign or -1
    return vectors


def embeddings_answer(body, vectors):
    """The items come last first, since only their `index` is promised."""
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(array("f", vector)).decode() for vector in vectors]
    data = [{"object": "embedding", "index": at, "embedding": vector} for at, vector in enumerate(vectors)]
    tokens = sum(map(len, body["input"])) // 4
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "model": body["model"], "data": data[::-1], "usage": usage}

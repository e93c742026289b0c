"""The model that `--encoder auto` takes for a column."""

import re
from collections.abc import Iterable

PHOTOS = "facebook/dinov2-small"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SOUNDS = "openai/whisper-tiny"

# Common in English. Those that are common in another language too count only in pairs.
ENGLISH_WORDS = re.compile(
    r"\b(the|and|you|your|with|this|that|what|how|why|when|where|which|who|from|have|has|been|were|would|could|should"
    r"|can|not|they|their|there|it|its|about|please|need|very|but|my|our|after|said|does|get|out|she|his|to|of|for)\b"
)
SHARED_WORDS = {"to", "of", "for", "my", "has", "can", "it", "not", "but", "out"}


def is_english(texts: Iterable[str]) -> bool:
    """Whether nearly all the texts that show their language are English. In doubt, the multilingual model is safe."""
    english = other = 0
    for text in (text[:1000].lower() for text in texts):
        letters, found = re.findall(r"[^\W\d_]", text), set(ENGLISH_WORDS.findall(text))
        accented = sum(not letter.isascii() for letter in letters)
        if accented > max(0.03 * len(letters), 1):
            other += 1
        elif found - SHARED_WORDS or len(found) > 1:
            english += 1
        elif accented or (not found and len(text.split()) >= 6):
            other += 1
    return english > 9 * other

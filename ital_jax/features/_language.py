"""Which of the two default sentence encoders some texts need."""

from collections.abc import Container

from ital_jax.features._text import ENGLISH, MULTILINGUAL, read_tokenizer
from ital_jax.features._words import sample_texts, split_words

# Frequent in English, and no frequent word of another widely written language.
_FUNCTION_WORDS = frozenset(
    ["the", "and", "with", "that", "this", "from", "which", "were", "you", "your", "what", "how", "it", "not", "they"]
)


def _is_english(words: list[str], vocabulary: Container[str]) -> bool:
    """Whether an English vocabulary has most of the words whole. Jargon is told by its function words instead."""
    known = sum(word.isascii() and word in vocabulary for word in words)
    return known >= 2 / 3 * len(words) or sum(word in _FUNCTION_WORDS for word in words) >= len(words) / 20


def foreign_share(texts: list[str], vocabulary: Container[str]) -> float:
    """The share of the texts with words in them that are not English."""
    split = [[word for word in words if word[0].isalpha()] for words in split_words(texts)]
    english = [_is_english(words, vocabulary) for words in split if words]
    return english.count(False) / max(len(english), 1)


def choose_text_model(texts: list[str]) -> str:
    """The English encoder's name, or the multilingual one's if over a fifth of a sample of the texts is not English.

    Args:
        texts: The pool's texts.

    Returns:
        A name that `text_model` takes.

    Raises:
        DownloadError: If the English encoder's vocabulary is not on this machine and cannot be downloaded.
    """
    sample = [text[:1000] for text in sample_texts(texts, 500)]
    return MULTILINGUAL if foreign_share(sample, read_tokenizer(ENGLISH).get_vocab()) > 0.2 else ENGLISH

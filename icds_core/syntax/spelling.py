"""One spelling for each word, however it was typed or typeset."""

import unicodedata
from collections.abc import Iterator

import regex

MARKS = {
    **dict.fromkeys("‘’‛", "'"),
    **dict.fromkeys("“”„‟", '"'),
    **dict.fromkeys("\u2010\u2011", "-"),
    "…": "...",
}
_JOINERS = "\u200b\u200c\u200d"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_JOINING = r"[[\p{L}\p{M}\p{Extended_Pictographic}]--[\p{Latin}\p{Greek}\p{Cyrillic}\p{Inherited}]]"
_VARIANT = regex.compile(
    "|".join(
        [
            # A doubled single quote is a treebank's token, which the 2022 article's figures take as it stands.
            f"(?P<mark>(?<!‘)‘(?!‘)|(?<!’)’(?!’)|[[{''.join(MARKS)}]--[‘’]])",
            # Elsewhere these are accents and primes. The last is a letter in some languages, unless English follows.
            r"(?P<apostrophe>(?<=\p{Latin})(?:[`´′＇](?=\p{Latin})|ʼ(?=(?i:t|s|re|ve|ll|d|m|clock)\b)))",
            r"(?P<letters>[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a])",  # ligatures, and full width
            rf"[\p{{Default_Ignorable_Code_Point}}--[{_JOINERS}]]",
            # A zero-width space parts Thai words, and a joiner is part of Persian spelling.
            rf"(?<![{_UNSPACED}])\u200b|\u200b(?![{_UNSPACED}])",
            rf"(?<!{_JOINING})[\u200c\u200d](?!{_JOINING})",
        ]
    ),
    regex.VERSION1,
)
UNSPACED_WORD = regex.compile(rf"[{_UNSPACED}][{_UNSPACED}\p{{M}}ー]*")
DOTLESS_I = {"I": "ı", "İ": "i"}


def _plain_form(found: regex.Match[str]) -> str:
    if found["letters"]:
        return unicodedata.normalize("NFKC", found[0])
    return MARKS[found[0]] if found["mark"] else "'" if found["apostrophe"] else ""


def plain(text: str) -> str:
    """With straight quotes, plain hyphens and letters, and nothing that a reader cannot see."""
    return text if text.isascii() and "`" not in text else _VARIANT.sub(_plain_form, text)


def plain_places(text: str) -> Iterator[int]:
    """For each character of `plain(text)`, and then for its end, the place in `text`."""
    done = 0
    for found in _VARIANT.finditer(text):
        yield from range(done, found.start())
        yield from [found.start()] * len(_plain_form(found))
        done = found.end()
    yield from range(done, len(text) + 1)


def has_dotless_i(language: str | None) -> bool:
    """Whether `I` is the capital of `ı`. Other languages have Unicode's default lower case."""
    return (language or "").partition("-")[0] in ("tr", "tur", "az", "aze", "crh", "gag")


def folded(word: str, *, dotless_i: bool) -> str:
    """In plain spelling and lower case."""
    if word.isascii() and not dotless_i and "`" not in word:
        return word.lower()
    word = unicodedata.normalize("NFC", plain(word))
    return (word.translate(str.maketrans(DOTLESS_I)) if dotless_i else word).lower()

"""A folder that sentence-transformers loads. It needs ICDS only where that library cannot compute the system itself."""

import json
import shutil
import string
import unicodedata
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import regex

from icds_core.base.errors import IcdsError, plural
from icds_core.base.progress import progress
from icds_core.base.replacing import folder_replaced
from icds_core.base.store import visible_files
from icds_core.catalog.wordlists import wordfreq_code
from icds_core.embedders.view import View
from icds_core.syntax import tokeniser
from icds_core.syntax.parsers.base import RELEASED, Rules
from icds_core.syntax.spelling import DOTLESS_I, MARKS
from icds_core.systems.batch import Batch
from icds_core.systems.saving import copy_visible, write_system
from icds_core.systems.system import System

_UNKNOWN = "[UNK]"
_KEPT_STOP = "\ue000"  # stands for an abbreviation's full stop, which is told by capitals that lower-casing removes
_WORDS_AT_A_TIME = 20_000


def why_not_static(system: System) -> str | None:
    recipe, view = system.recipe, system.recipe.view
    has_own_lookup = view.compounds == "whole" or view.lowercase == "fallback" or view.unknown == "subwords"
    reasons = {
        f"it composes by `{recipe.composition.name}`": recipe.composition.name not in ("sum", "mean"),
        "its word vectors depend on their context": recipe.sees_context(system.embedder),
        "a parser finds its words": not isinstance(recipe.parser, Rules),
        "its similarity depends on the length of the vectors": system.similarity.name != "cosine",
        "it looks words up in a way of its own": has_own_lookup,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def write_static(system: System, folder: Path, vocabulary_size: int) -> list[str]:
    """Gives notes for the user."""
    from model2vec import StaticModel

    assert system.spec
    language = system.spec.language
    view, recipe = system.recipe.view, replace(system.recipe, parser=RELEASED)
    listed, notes = system.embedder.model.vocabulary(view, system.pipeline.store), []
    if listed is None:
        listed = _common_words(language, vocabulary_size, cased=not view.lowercase)
        notes.append(
            f"{system.embedder.name} takes any word, but the table skips those that it lacks. It is made from "
            f"the {vocabulary_size:,} commonest words, with numbers, marks and contractions added."
        )
    if losses := system.embedder.model.lost_in_export(view):
        notes.append(f"Its lookups differ from those of ICDS: it {'; it '.join(losses)}.")
    keys = _keys(listed, view, language)
    words, rows, names = list(keys.values()), [np.zeros((1, system.width), np.float32)], [_UNKNOWN]
    with progress("Making the table", len(words), "candidates") as advance:
        for start in range(0, len(words), _WORDS_AT_A_TIME):
            part = words[start : start + _WORDS_AT_A_TIME]
            vectors, _ = system.pipeline.vectors(Batch.of_words(part), recipe, advance)
            rows += [vectors[vectors.any(axis=1)]] if vectors.shape[1] else []
            names += compress(islice(keys, start, None), vectors.any(axis=1))
    model = StaticModel(np.concatenate(rows), _tokenizer(names, view, language), normalize=True, max_length=None)
    model.save_pretrained(folder)
    shutil.copymode(folder / "config.json", folder / "model.safetensors")  # it is written for its owner alone
    (folder / "README.md").write_text(
        f"Exported by ICDS: the configuration {system.config_id}. See icds-export.json.\n"
    )
    return [f"It is a table of {plural(len(names) - 1, 'token')}, and it scales a text's vector to norm 1.", *notes]


def _common_words(language: str, count: int, *, cased: bool) -> list[str]:
    import wordfreq

    words = wordfreq.top_n_list(
        wordfreq_code(language, "Export a table of word vectors, or use `Encoder.save`."), count
    )
    others = [*string.punctuation, "...", "--", *map(str, range(2_101)), "n't", "'s", "'re", "'ve", "'ll", "'d", "'m"]
    return [*words, *(map(str.capitalize, words) if cased else ()), *others]


def _whole_words(view: View) -> list[str]:
    """Rules that go before the tokeniser's, so that `cash_cow` is not rebuilt from its parts."""
    return [r"[\p{L}\p{M}\p{N}]+(?:_+[\p{L}\p{M}\p{N}]+)+"] if view.compounds == "auto" else []


def _keys(words: list[str], view: View, language: str) -> dict[str, str]:
    """The words that the tokeniser can give, by their keys in the exported table."""
    token = regex.compile("|".join([*_whole_words(view), *tokeniser.rules_of(language)]))
    spelled = (unicodedata.normalize("NFC", word) for word in view.spelled(words))
    keys = {word: word for word in spelled if token.fullmatch(word) or token.fullmatch(f"a{word}", pos=1)}
    if tokeniser.is_english(language):
        keys |= {view.spelled([word])[0] + _KEPT_STOP: f"{word}." for word in tokeniser.ENGLISH_ABBREVIATIONS}
    return keys


def _tokenizer(names: list[str], view: View, language: str) -> Any:
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    changes: list[tuple[Any, str]] = [
        *MARKS.items(),
        (Regex(r"(?<=\p{Latin})[`´′＇ʼ](?=\p{Latin})"), "'"),
        (Regex("[\u00ad\u200e\u200f\u2060\ufeff]"), ""),
    ]
    changes += [(letters, unicodedata.normalize("NFKC", letters)) for letters in "ﬀﬁﬂﬃﬄ"]
    rules = tokeniser.rules_of(language)
    if tokeniser.is_english(language):
        abbreviation = "|".join(rf"(?<=\b{word})\." for word in tokeniser.ENGLISH_ABBREVIATIONS)
        changes.append((Regex(abbreviation), _KEPT_STOP))
        rules = [rf"\p{{L}}+{_KEPT_STOP}", *(rule.replace(r"|\.)", rf"|\.|{_KEPT_STOP})") for rule in rules[1:])]
    changes += DOTLESS_I.items() if view.lowercase and view.dotless_i else ()
    steps = [normalizers.NFC(), *(normalizers.Replace(*change) for change in changes)]
    tokenizer = Tokenizer(models.WordLevel({name: number for number, name in enumerate(names)}, unk_token=_UNKNOWN))
    tokenizer.normalizer = normalizers.Sequence([*steps, *([normalizers.Lowercase()] if view.lowercase else [])])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(
        Regex("|".join([*_whole_words(view), *rules])), "removed", invert=True
    )
    return tokenizer


RECORD_FILE = "icds-export.json"
FORMAT_VERSION = 1
MODULE = "icds_core.systems.sentence_module.IcdsModule"  # exported folders hold this name, so it stays
_NAMELESS = (  # only a module with code of its own can name a model as it is loaded
    "sentence-transformers gives such a folder no name, so MTEB's cache cannot tell two of them apart. "
    "Give MTEB `icds_core.Encoder(embedder=folder)`, or `cache=None`."
)


def export(system: System, folder: Path, vocabulary_size: int) -> list[str]:
    """Gives notes for the user."""
    similarity, model = system.similarity.name, system.embedder.model
    system.require_vectors()
    if system.recipe.view.is_sparse:
        raise IcdsError(f"{system.embedder.name} has sparse vectors, which sentence-transformers does not take.")
    resource = model.resource if system.recipe.composition.name == "model" and model.key == model.id else None
    loading = f"SentenceTransformer({str(folder)!r}). It needs no ICDS"
    with folder_replaced(folder.expanduser()) as scratch:
        if (reason := why_not_static(system)) is None:
            notes = [*write_static(system, scratch, vocabulary_size), _NAMELESS]
        elif resource and (resource.path / "modules.json").exists():
            copy_visible(resource.path, scratch)
            notes = [f"It is {resource.name} itself, which gives a text with no known word a vector too.", _NAMELESS]
        else:
            write_system(system, scratch)
            _write_json(scratch / "modules.json", [{"idx": 0, "name": "0", "path": "", "type": MODULE}])
            notes = [f"It is no plain table of words, since {reason}."]
            loading = f"SentenceTransformer({str(folder)!r}, trust_remote_code=True), where ICDS is installed"
        if similarity not in (known := ("cosine", "dot", "euclidean")):
            notes.append(f"sentence-transformers has no {similarity}, so its `similarity` is the cosine.")
        config = scratch / "config_sentence_transformers.json"
        settings = json.loads(config.read_bytes()) if config.exists() else {}
        _write_json(config, settings | {"similarity_fn_name": similarity if similarity in known else "cosine"})
        record = {"format_version": FORMAT_VERSION, "config_id": system.config_id, "settings": system.shared_settings}
        _write_json(scratch / RECORD_FILE, record | {"notes": notes, "contents": visible_files(scratch)})
    return [*notes, f"Load it with {loading}."]


def _write_json(file: Path, content: object) -> None:
    file.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")

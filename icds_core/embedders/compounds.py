"""A parser's tokens, joined or cut so that they are an embedder's words: `e-mail`, `cash_cow`, `dell'`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icds_core.base.arrays import Ints, Mask, distinct, offsets_of, places_in, sums_by_item
from icds_core.embedders.view import View, Vocabulary, WordEncoder, is_underscore
from icds_core.syntax.spelling import plain
from icds_core.syntax.tokens import as_batch
from icds_core.syntax.trees import CLOSE, OPEN, Forest, Words

MOST_TOKENS = 9  # of one key
_AROUND_WORDS = frozenset([*".,;:!?\"'()[]{}«»¿¡", "..."])
_BETWEEN_WORDS = frozenset([*"-–—/", "--"])
_NONE: Ints = np.zeros(0, np.int64)

Runs = tuple[Ints, Ints]  # the first and the last token of each


class WholeWords:
    """The words of one batch under one view. A model that reads the running text keeps the parser's."""

    def __init__(self, words: Words, texts: Sequence[str], view: View, encoder: WordEncoder) -> None:
        self._texts, self._is_auto, self._joined = texts, view.compounds == "auto", dict[bytes, Words]()
        self._words, self._elided, self._runs, self._forms = words, _NONE, (_NONE, _NONE), list[str]()
        if isinstance(encoder, Vocabulary):
            if self._is_auto and words.parses is None:  # labels belong to the parser's own tokens
                self._words, self._elided = _cut_elisions(words, view, encoder)
            self._runs, self._forms = self._compounds(view, encoder)
        elif view.preferences is None and view.words in (None, "alone"):
            self._runs = _runs_of(_underscore_links(words))
            self._forms = self._written(self._runs)

    def _written(self, runs: Runs) -> list[str]:
        words, (firsts, lasts) = self._words, runs
        spans = (each.tolist() for each in (words.texts[firsts], words.starts[firsts], words.ends[lasts]))
        return [plain(self._texts[text][start:end]) for text, start, end in zip(*spans, strict=True)]

    def _compounds(self, view: View, table: Vocabulary) -> tuple[Runs, list[str]]:
        """Of those that overlap, the one that starts first, and then the longest."""
        words = self._words
        sizes, links = sums_by_item(words.is_wanted, words.offsets), _underscore_links(words)
        short = ((sizes > 1) & (sizes <= MOST_TOKENS)).nonzero()[0]
        within = _touching_runs(words, self._is_auto) if view.compounds else []
        if not (len(short) or "_" in words.types or any(len(firsts) for firsts, _ in within)):
            return (_NONE, _NONE), []
        if not self._is_auto:  # underscores then bind only where they make one word of the whole text
            links &= (sums_by_item(links, words.offsets) == sizes - 1)[words.texts]
        places = np.flatnonzero(words.is_wanted)
        starts = places[np.searchsorted(places, words.offsets[short])]
        bound = _runs_of(links)
        firsts, lasts = map(np.concatenate, zip(bound, (starts, starts + sizes[short] - 1), *within, strict=True))
        forms, numbers = distinct(self._written((firsts, lasts)))
        # Under `whole`, a key that lower-casing misses still keeps shorter ones from its place.
        wider = replace(view, lowercase="fallback") if (view.compounds, view.lowercase) == ("whole", True) else view
        is_bound = np.arange(len(firsts)) < len(bound[0])
        known = np.flatnonzero(is_bound | (table.finds(wider, forms)[numbers] & ~links[firsts - 1] & ~links[lasts]))
        if self._is_auto and view.stopwords:  # `don't` must not outlive a list that has `do` and `n't`
            kept_before = offsets_of(~view.stopped(words, None))
            known = known[is_bound[known] | (kept_before[lasts[known] + 1] > kept_before[firsts[known]])]
        known = known[np.lexsort((-lasts[known], firsts[known]))]
        chosen, done = [], -1
        for at, first, last in zip(known.tolist(), firsts[known].tolist(), lasts[known].tolist(), strict=True):
            if first > done:
                chosen.append(at)
                done = last
        kept = np.array(chosen, np.int64)
        if wider != view:
            kept = kept[is_bound[kept] | table.finds(view, forms)[numbers[kept]]]
        return (firsts[kept], lasts[kept]), [forms[number] for number in numbers[kept].tolist()]

    def in_tree(self, forest: Forest, shape: str) -> tuple[Words, Forest]:
        """A compound takes the place of its head. Its other tokens are left blank, and are not wanted."""
        words, (firsts, lasts) = self._words, self._runs
        forest = _with_elisions(forest, self._elided, shape) if len(self._elided) else forest
        if not self._forms:
            return words, forest
        if shape != "sequence":
            heads = _highest(self._runs, forest, head_last=shape == "dependency_r2l")
        elif self._is_auto and words.parses is not None and "dependency_l2r" in words.parses.columns:
            heads = _highest(self._runs, as_batch(words.parses["dependency_l2r"])[1], head_last=False)
        else:
            heads = firsts
        if (key := heads.tobytes()) not in self._joined:
            starts, ends, wanted = words.starts.copy(), words.ends.copy(), words.is_wanted.copy()
            types, places = distinct([*words.types, "", *self._forms])
            numbers, parts = places[words.numbers], places_in(firsts, lasts + 1)
            numbers[parts], wanted[parts] = places[len(words.types)], False
            numbers[heads], wanted[heads] = places[len(words.types) + 1 :], True
            starts[heads], ends[heads] = words.starts[firsts], words.ends[lasts]
            self._joined[key] = replace(words, types=types, numbers=numbers, starts=starts, ends=ends, wanted=wanted)
        return self._joined[key], forest


def _touches(words: Words) -> Mask:
    """Which tokens the next one follows with no space."""
    touches, wanted = np.zeros(len(words.numbers), bool), words.is_wanted
    touches[:-1] = (
        (words.ends[:-1] == words.starts[1:]) & (words.texts[:-1] == words.texts[1:]) & wanted[:-1] & wanted[1:]
    )
    return touches


def _underscore_links(words: Words) -> Mask:
    """Which tokens are one word with the next, since underscores join two words there."""
    links = np.zeros(len(words.numbers), bool)
    if "_" in words.types:
        others, gaps = np.flatnonzero(~words.where(is_underscore)), offsets_of(~_touches(words))
        before, after = others[:-1][np.diff(others) > 1], others[1:][np.diff(others) > 1]
        forms = (words.types[number] for number in words.numbers[np.concatenate([before, after])])
        are_words = np.array([any(map(str.isalnum, form)) for form in forms], bool).reshape(2, -1).all(axis=0)
        joined = are_words & (gaps[before] == gaps[after])
        links[places_in(before[joined], after[joined])] = True
    return links


def _before(mask: Mask) -> Mask:
    """For each token, what holds of the one before it. NumPy's `roll` takes ten times as long for one text."""
    return np.concatenate([mask[-1:], mask[:-1]])


def _runs_of(links: Mask) -> Runs:
    edges = (links != _before(links)).nonzero()[0]
    return edges[::2], edges[1::2]


def _touching_runs(words: Words, is_auto: bool) -> list[Runs]:
    """Within a sentence, a full stop or a bracket is no part of the word beside it, whatever stray keys a table has."""
    touches, around = _touches(words), words.where(_AROUND_WORDS.__contains__)
    if is_auto:  # nor is the hyphen between two words; but an apostrophe is, unless it is one of a pair of quotes
        is_inner = touches & _before(touches)
        around |= words.where(_BETWEEN_WORDS.__contains__) & is_inner
        if "'" in words.types:
            around[_apostrophes(words, touches & ~np.roll(around, -1), _before(touches & ~around))] = False
    is_stop, has_stop = words.where(".".__eq__), words.where(lambda form: "." in form)
    firsts = lasts = np.flatnonzero(touches & ~around)
    runs, stops_before = list[Runs](), offsets_of(has_stop)
    while len(firsts) and len(runs) < MOST_TOKENS - 1:
        firsts, lasts = firsts[touches[lasts]], lasts[touches[lasts]] + 1
        may_end = ~around[lasts] | (is_stop[lasts] & (stops_before[lasts] > stops_before[firsts]))
        runs.append((firsts[may_end], lasts[may_end]))
    return runs


def _apostrophes(words: Words, before_word: Mask, after_word: Mask) -> Ints:
    marks = np.flatnonzero(words.numbers == words.types.index("'"))
    owners, opens, closes = words.texts[marks], ~after_word[marks], ~before_word[marks]
    is_quoting = np.isin(owners, owners[opens]) & np.isin(owners, owners[closes])
    return marks[~((opens | closes) & is_quoting)]


def _highest(runs: Runs, forest: Forest, *, head_last: bool) -> Ints:
    """Of each one's tokens, that which stands highest in the tree: in a dependency tree, their head."""
    (firsts, lasts), places = runs, np.flatnonzero(forest.codes >= 0)
    depths: Ints = np.cumsum((forest.codes == OPEN).astype(np.int64) - (forest.codes == CLOSE))[places]
    ranks = np.full(max(forest.codes.max(), lasts[-1]) + 1, np.iinfo(np.int64).max)
    ranks[forest.codes[places]] = depths * 2 * len(forest.codes) + (-places if head_last else places)
    tokens, sizes = places_in(firsts, lasts + 1), lasts + 1 - firsts
    return tokens[np.lexsort((ranks[tokens], np.repeat(firsts, sizes)))[offsets_of(sizes)[:-1]]]


def _cut_elisions(words: Words, view: View, table: Vocabulary) -> tuple[Words, Ints]:
    """Cuts an unknown `dell'acqua` in two, if the table has `dell'` and `acqua`. Also gives the tokens that it cut."""
    cuts = [
        (number, form, form[: at + 1], form[at + 1 :])
        for number, form in enumerate(words.types)
        if "'" in form or "ʼ" in form
        for at in range(1, len(form) - 1)
        if form[at] in "'ʼ"
    ]
    found = table.finds(view, [form for _, *forms in cuts for form in forms]).reshape(-1, 3).tolist()
    halves = {number: both for (number, _, *both), has in zip(cuts, found, strict=True) if has == [False, True, True]}
    if not halves:
        return words, _NONE
    is_cut = np.isin(words.numbers, list(halves)) & words.is_wanted
    elided, source = np.flatnonzero(is_cut), np.repeat(np.arange(len(is_cut)), 1 + is_cut)
    starts, ends, forms = words.starts[source], words.ends[source], dict[int, str]()
    for at, number in zip((elided + np.arange(len(elided))).tolist(), words.numbers[elided].tolist(), strict=True):
        forms[at], forms[at + 1] = halves[number]
        ends[at] = starts[at + 1] = min(starts[at] + len(forms[at]), ends[at])
    offsets, wanted = offsets_of(1 + is_cut)[words.offsets], words.is_wanted[source]
    return Words(words.types, words.numbers[source], starts, ends, offsets, wanted=wanted).respelled(forms), elided


def _with_elisions(forest: Forest, elided: Ints, shape: str) -> Forest:
    """In a tree the two halves make a phrase, whose head is the second."""
    halves = {"sequence": [0, 1], "dependency_l2r": [OPEN, 1, 0, CLOSE]}.get(shape, [OPEN, 0, 1, CLOSE])
    is_cut = np.isin(forest.codes, elided)
    sizes = np.where(is_cut, len(halves), 1)
    codes = np.repeat(forest.codes + np.searchsorted(elided, forest.codes), sizes).astype(np.int32)
    places, steps = np.repeat(is_cut, sizes), np.tile(halves, int(is_cut.sum()))
    codes[places] = np.where(steps < 0, steps, codes[places] + steps)
    return Forest(codes, offsets_of(sizes)[forest.offsets])

"""Words of a table that a tokeniser cuts up, such as `t-shirt`, `hot_dog` and `c++`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from icds_core.base.arrays import Ints, Mask, distinct, offsets_of, sums_by_item
from icds_core.syntax.spelling import plain
from icds_core.syntax.trees import CLOSE, OPEN, Forest, Words

MOST_TOKENS = 9  # of one word
_AROUND_WORDS = frozenset([*".,;:!?\"'()[]{}«»¿¡", "..."])


@dataclass(frozen=True)
class Compound:
    first: int  # its tokens, by their numbers in the batch
    stop: int
    form: str
    is_alone: bool  # it is the whole text, or the whole target


def find_compounds(words: Words, texts: Sequence[str], are_known: Callable[[list[str]], Mask]) -> list[Compound]:
    """Of those that overlap, the one that starts first, and then the longest."""
    firsts, lasts, is_alone = _candidates(words)
    spans = (each.tolist() for each in (words.texts[firsts], words.starts[firsts], words.ends[lasts]))
    written, numbers = distinct([texts[text][start:end] for text, start, end in zip(*spans, strict=True)])
    forms = list(map(plain, written))
    known = np.flatnonzero(are_known(forms)[numbers])
    found: list[Compound] = []
    for at in known[np.lexsort((~is_alone[known], -lasts[known], firsts[known]))].tolist():
        if not found or found[-1].stop <= firsts[at]:
            found.append(Compound(int(firsts[at]), int(lasts[at]) + 1, forms[numbers[at]], bool(is_alone[at])))
    return found


def _candidates(words: Words) -> tuple[Ints, Ints, Mask]:
    """The first and the last token of each, and whether it is all of its text."""
    owners, types = words.texts, words.types
    wanted = np.ones(len(owners), bool) if words.wanted is None else words.wanted
    sizes, places = sums_by_item(wanted, words.offsets), np.flatnonzero(wanted)
    short = np.flatnonzero((sizes > 1) & (sizes <= MOST_TOKENS))
    firsts = places[np.searchsorted(places, words.offsets[short])]
    runs = [(firsts, firsts + sizes[short] - 1)]
    # Within a sentence, a full stop or a bracket is no part of the word beside it, whatever stray keys a table has.
    touches = np.append((words.ends[:-1] == words.starts[1:]) & (owners[:-1] == owners[1:]) & wanted[1:], False)
    around, is_stop, has_stop = (
        np.fromiter(map(test, types), bool, len(types))[words.numbers]
        for test in (_AROUND_WORDS.__contains__, ".".__eq__, lambda form: "." in form)
    )
    firsts = lasts = np.flatnonzero(wanted & ~around)
    stops_before = offsets_of(has_stop)
    for _ in range(MOST_TOKENS - 1):
        firsts, lasts = firsts[touches[lasts]], lasts[touches[lasts]] + 1
        may_end = ~around[lasts] | (is_stop[lasts] & (stops_before[lasts] > stops_before[firsts]))
        runs.append((firsts[may_end], lasts[may_end]))
    firsts, lasts = map(np.concatenate, zip(*runs, strict=True))
    return firsts, lasts, np.arange(len(firsts)) < len(short)


def highest_tokens(compounds: Sequence[Compound], forest: Forest, *, head_last: bool) -> tuple[int, ...]:
    """Of each one's tokens, that which stands highest in the tree: in a dependency tree, their head."""
    places = np.flatnonzero(forest.codes >= 0)
    depths: Ints = np.cumsum((forest.codes == OPEN).astype(np.int64) - (forest.codes == CLOSE))[places]
    ranks = np.full(max(forest.codes.max() + 1, compounds[-1].stop), np.iinfo(np.int64).max)
    ranks[forest.codes[places]] = depths * 2 * len(forest.codes) + (-places if head_last else places)
    return tuple(each.first + int(ranks[each.first : each.stop].argmin()) for each in compounds)


def joined(words: Words, compounds: Sequence[Compound], carriers: Sequence[int]) -> Words:
    """Each compound takes the place of its carrier. Its other tokens are left blank, and are not wanted."""
    forms, starts, ends = dict[int, str](), words.starts.copy(), words.ends.copy()
    wanted = np.ones(len(starts), bool) if words.wanted is None else words.wanted.copy()
    for each, carrier in zip(compounds, carriers, strict=True):
        forms |= dict.fromkeys(range(each.first, each.stop), "")
        wanted[each.first : each.stop] = False
        forms[carrier], wanted[carrier] = each.form, True
        starts[carrier], ends[carrier] = words.starts[each.first], words.ends[each.stop - 1]
    return words.respelled(forms, starts=starts, ends=ends, wanted=wanted)

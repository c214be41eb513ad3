"""The tokeniser works on whole batches. This is what it must give, one text at a time."""

import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from icds_core.syntax.parsers.base import PlainParser
from icds_core.syntax.spelling import plain
from icds_core.syntax.tokeniser import Tokeniser, rules_of
from icds_core.syntax.tokens import Sentence, as_batch, parse_table

BITS = [
    *"aB7;:[]éİ猫 ...!?\"')(-,’‘“…`\t\n\u00a0\u00ad\u200b\u200d\u0301ﬁ😀",
    " ",
    " ",
    "Mr.",
    "n't",
    "U.S.",
    "cat",
    "The",
]


class OneByOne:
    def __init__(self, language):
        self.token = regex.compile("|".join(rules_of(language)))

    def parse(self, texts):
        return list(map(self.sentences, texts))

    def sentences(self, text):
        found, may_end = [], False
        for match in self.token.finditer(text):
            word = plain(match[0]) if len(match[0]) == 1 else match[0]
            if not found or (may_end and match.start() > found[-1].spans[-1][1] and not word[0].islower()):
                found.append(Sentence([], []))
                may_end = False
            before = "".join(found[-1].words[-1:])
            if regex.fullmatch(r"[.!?…؟।]+", word):
                may_end = not (word == "." and len(before) == 1 and before.isupper())
            elif not regex.fullmatch(r"""[\p{Pe}\p{Pf}"']""", word):
                may_end = False
            found[-1].words.append(word)
            found[-1].spans.append(match.span())
        return found


@settings(max_examples=600)
@given(st.lists(st.lists(st.sampled_from(BITS), max_size=14).map("".join), max_size=4), st.sampled_from(["en", "de"]))
def test_a_batch_is_cut_as_each_text_would_be(texts, language):
    expected = PlainParser(OneByOne(language)).parse(texts)
    assert Tokeniser(language).parse(texts) == expected
    (_, ours), (_, theirs) = (
        Tokeniser(language).read(texts),
        as_batch(parse_table(texts, expected, ["sequence"])["sequence"]),
    )
    assert (ours.codes.tolist(), ours.offsets.tolist()) == (theirs.codes.tolist(), theirs.offsets.tolist())

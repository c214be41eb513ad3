"""Small made-up corpora, and a way to count them with no servers. All labels here are model-labelled."""

from pathlib import Path
from random import Random
from xml.sax.saxutils import escape

import polars as pl

from icds_core.base.executor import Executor, sizes_of
from icds_core.catalog.entries import load_catalog
from icds_core.corpus.build import build_corpus
from icds_core.corpus.folder import COUNTS, CorpusSettings

# Few enough that every preference can be worked out on paper.
CLAUSES = {
    "coach train team": 2,
    "coach lead club": 1,
    "manager run team": 1,
    "athlete run race": 3,
    "manager lead team": 1,
}


def conllu(*sentences):
    """Each word is form/lemma/tag/head/relation."""
    blocks = []
    for sentence in sentences:
        words = enumerate((word.split("/") for word in sentence.split()), 1)
        blocks.append("".join(f"{n}\t{w[0]}\t{w[1]}\t{w[2]}\t_\t_\t{w[3]}\t{w[4]}\t_\t_\n" for n, w in words))
    return "\n".join(blocks) + "\n"


def write_clauses(name="toy.conllu", clauses=CLAUSES):
    triples = [clause.split() for clause, times in clauses.items() for _ in range(times)]
    sentences = [
        f"{s}/{s}/NOUN/2/nsubj {v}s/{v}/VERB/0/root {o}/{o}/NOUN/2/obj ././PUNCT/2/punct" for s, v, o in triples
    ]
    Path(name).write_text(conllu(*sentences))
    return name


def counts_table(clauses=CLAUSES):
    rows = [
        (v, "VERB", relation, noun, "NOUN", times)
        for clause, times in clauses.items()
        for s, v, o in [clause.split()]
        for relation, noun in (("nsubj", s), ("obj", o))
    ]
    return pl.DataFrame(rows, COUNTS, orient="row")


def page(title, text, *, namespace=0, extra=""):
    body = "<text/>" if text is None else f'<text xml:space="preserve">{escape(text)}</text>'
    return f"  <page>\n<title>{title}</title><ns>{namespace}</ns>{extra}<revision>{body}</revision>\n  </page>\n"


def dump(*pages, language="en"):
    spaces = '<namespace key="0" /><namespace key="1">Talk</namespace><namespace key="6">Archivo</namespace>'
    start = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/" xml:lang="{language}">\n'
    return f"{start}<siteinfo><namespaces>{spaces}</namespaces></siteinfo>\n{''.join(pages)}</mediawiki>\n"


class Watcher(Executor):
    """Notes how much each kind of work did."""

    def __init__(self):
        self.done = {}

    def map(self, job, inputs, sizes=None):
        if size := sum(sizes_of(inputs, sizes)):
            self.done[job.name.split()[0]] = size
        return super().map(job, inputs, sizes)


def build(*sources, out="corpus", executor=None, **settings):
    settings = CorpusSettings(sources=tuple(map(str, sources)), **{"word2vec": False, **settings})
    return build_corpus(settings, Path(out), load_catalog(), executor or Executor())


def triples(out="corpus"):
    table = pl.read_parquet(f"{out}/counts.parquet")
    return {(head, relation, dependent): count for head, _, relation, dependent, _, count in table.rows()}


NOUNS, VERBS = ["owl", "cat", "dog", "fox", "vole", "hare"], ["hunt", "see", "chase", "fear"]
CLAUSE_COLUMNS = ("subject", "verb", "object", "subject2", "verb2", "object2", "score")
CLAUSE_PAIRS = [(NOUNS[n], VERBS[n % 4], NOUNS[n - 1], NOUNS[n - 2], VERBS[n % 3], NOUNS[n - 4], n) for n in range(6)]


def clauses(count, seed):
    """CoNLL-U of made-up clauses, whose words are not independent."""
    random, lines = Random(seed), []
    for _ in range(count):
        first = random.randrange(6)
        subject, verb, thing = (
            NOUNS[first],
            VERBS[(first + random.randrange(2)) % 4],
            NOUNS[first - random.randrange(3)],
        )
        rows = [(subject, "NOUN", 2, "nsubj"), (verb, "VERB", 0, "root"), (thing, "NOUN", 2, "obj")]
        lines += [f"{n}\t{w}\t{w}\t{pos}\t_\t_\t{head}\t{rel}\t_\t_" for n, (w, pos, head, rel) in enumerate(rows, 1)]
        lines.append("")
    return "\n".join(lines) + "\n"

"""What a program written against a release relies on. tests/data/released.json holds it as commit bbbbd86 gave it."""

import inspect

import typer

import icds_core
from flows.cli import app

COUNTS = "head,head_pos,relation,dependent,dependent_pos,count\n" + "".join(
    f"{verb},VERB,{relation},{noun},NOUN,{2 + len(verb + noun) % 3}\n"
    for verb in ("hunt", "see")
    for relation in ("nsubj", "obj")
    for noun in ("cat", "owl", "vole")
)
FILES = {
    "pairs.tsv": "text_a\ttext_b\tgold\ncat\towl\t1\nowl\tvole\t2\nsee\tcat\t4\n",
    "phrases.csv": "subject,verb,object,landmark,score\ncat,hunt,vole,see,1\nowl,see,cat,hunt,2\nowl,hunt,vole,see,4\n",
    "vectors.txt": "cat 1 2 0\nowl 2 1 1\nvole 0 1 3\nsee 1 0 2\nhunt 3 1 0\n",
    "stop.txt": "The\nI\n",
    "quoted.txt": '"the"\n"see"\n',
    "words.txt": "cat see owl\nvole hunt cat\nowl hunt\n",
    "counts.txt": "cat 5\nowl 2\n",
    "counts.csv": COUNTS,
    "trees.conllu": "1\tcat\tcat\tNOUN\t_\t_\t0\troot\t_\t_\n",
    "helper.py": "WEIGHT = 2\n",
    "mine.py": (
        "def blend(a, b):\n    from helper import WEIGHT\n    return a + WEIGHT * b\n"
        "def like(a, b):\n    return a @ b\n"
        "def embed(texts, scale=1):\n"
        "    return [[[scale * len(word), ord(word[0])] for word in text] for text in texts]\n"
    ),
}


def signatures():
    return {
        name: [
            f"{each.kind.name} {each.name} {each.default!r}" for each in inspect.signature(value).parameters.values()
        ]
        for name in icds_core.__all__
        if inspect.isfunction(value := getattr(icds_core, name))
    }


def flags(command=None, path="icds"):
    """Each command's options, and its arguments in order."""
    command = command or typer.main.get_command(app)
    found = {path: [name for each in command.params for name in (*each.opts, *each.secondary_opts)]}
    for name, below in getattr(command, "commands", {}).items():
        found |= flags(below, f"{path} {name}")
    return found

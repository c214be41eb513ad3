"""Transformers as a worker runs them, and ones that are built from a configuration, with texts to give them."""

from itertools import product
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer

from icds_core.base.arrays import Floats
from icds_core.embedders.model_facts import read_model_facts
from icds_core.embedders.network import Network
from icds_core.embedders.network_encoder import TransformerEncoder
from icds_core.embedders.view import View

_SYLLABLES = ["".join(each) for each in product("bdgklmnprst", "aeiou")]


def encoder_of(folder: Path, precision: str | None = None) -> TransformerEncoder:
    facts = read_model_facts(folder)
    return TransformerEncoder(Network(folder, layers=facts.layers, has_head=facts.has_head, precision=precision))


def sentence_vectors(encoder: TransformerEncoder, texts: list[str]) -> Floats:
    """As a worker does it: each distinct text once."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return encoder.encode(list(places), [View()]).head[[places[text] for text in texts]]


def difference(ours: Floats, theirs: Floats) -> float:
    """The largest of any vector, as a share of its length."""
    lengths = np.linalg.norm(theirs, axis=1)
    return float((np.linalg.norm(ours - theirs, axis=1) / np.where(lengths > 0, lengths, 1)).max())


def made_up_texts(count: int) -> list[str]:
    """About as long as those of the STS Benchmark, in words of one to three syllables."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(_SYLLABLES, size)) for size in random.integers(1, 4, 2_000)]
    return [" ".join(random.choice(words, 2 + int(size))) for size in random.gamma(2, 4, count)]


def built_models(folder: Path, width: int, layers: int) -> list[Path]:
    """A BERT and a GPT-2 with random weights."""
    torch.manual_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_SYLLABLES, *(f"##{each}" for each in _SYLLABLES)]
    merges = ByteLevelBPETokenizer()
    merges.train_from_iterator(made_up_texts(500), 1_000, show_progress=False, special_tokens=["<|endoftext|>"])
    merges.save_model(str(folder))
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": max(2, width // 64)}
    models = {
        "bert": (
            hf.BertModel(hf.BertConfig(vocab_size=len(pieces), intermediate_size=4 * width, **sizes)),
            hf.BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}, model_max_length=512),
        ),
        "gpt2": (
            hf.GPT2Model(hf.GPT2Config(vocab_size=1_000, bos_token_id=0, eos_token_id=0, **sizes)),
            hf.GPT2Tokenizer.from_pretrained(folder),
        ),
    }
    for name, parts in models.items():
        for part in parts:
            part.save_pretrained(folder / name)
    return [folder / name for name in models]

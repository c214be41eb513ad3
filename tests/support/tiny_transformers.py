"""Real architectures and tokenisers, with small random weights."""

import string

import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import ByteLevelBPETokenizer

from tests.support.toys import PAIRS, WORDS

SIZE = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}


def build_all(folder):
    torch.manual_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ice", "-", "'", *WORDS, *string.ascii_lowercase]
    pieces = dict.fromkeys(pieces + [f"##{letter}" for letter in string.ascii_lowercase])
    word_pieces = hf.BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)}, model_max_length=512)
    trained = ByteLevelBPETokenizer()
    texts = [text for pair in PAIRS for text in pair[:2]] + ["we saw the owl", "saw", "owl"]
    trained.train_from_iterator(
        texts * 2, 400, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"]
    )
    trained.save_model(str(folder))
    roberta, gpt2 = (kind.from_pretrained(folder) for kind in (hf.RobertaTokenizer, hf.GPT2Tokenizer))
    parts = {
        "bert": (hf.BertModel(hf.BertConfig(vocab_size=len(pieces), **SIZE)), word_pieces),
        "roberta": (hf.RobertaModel(hf.RobertaConfig(vocab_size=400, max_position_embeddings=514, **SIZE)), roberta),
        "gpt2": (hf.GPT2Model(hf.GPT2Config(vocab_size=400, n_embd=16, n_layer=3, n_head=2, n_positions=512)), gpt2),
        "t5": (
            hf.T5Model(hf.T5Config(vocab_size=400, d_model=16, d_kv=8, d_ff=32, num_layers=3, num_heads=2)),
            roberta,
        ),
    }
    for name, saved in parts.items():
        for part in saved:
            part.save_pretrained(folder / name)
    for name, prompt in {"dense": {}, "prompted": {"prompts": {"q": "tea is "}, "default_prompt_name": "q"}}.items():
        chain = [
            modules.Transformer(str(folder / "bert")),
            modules.Pooling(16),
            modules.Dense(16, 5),
            modules.Normalize(),
        ]
        SentenceTransformer(modules=chain, device="cpu", **prompt).save(str(folder / name), create_model_card=False)
    return {name: str(folder / name) for name in (*parts, "dense", "prompted")}

"""Trains a real Stanza pipeline that has the Spanish fixture by heart. It proves the wiring, not parse quality."""

import json
import random
from types import SimpleNamespace
from unittest import mock

import torch

from tests.support import spanish


def train(folder):
    from stanza.models import constituency_parser, lemmatizer, mwt_expander, parser, tagger, tokenizer
    from stanza.models.common.pretrain import Pretrain, PretrainedWordVocab

    work, models = folder / "work", folder / "models"
    work.mkdir()
    models.mkdir()
    treebank, trees = work / "es.conllu", work / "es.mrg"
    treebank.write_text(spanish.conllu(), "utf-8")
    trees.write_text(spanish.BRACKETS, "utf-8")
    pretrain = models / "pretrain.pt"
    vocabulary = PretrainedWordVocab(list(spanish.VECTORS))
    Pretrain(vocab=vocabulary, emb=torch.randn(len(vocabulary), 6, generator=torch.manual_seed(0))).save(str(pretrain))

    def run(module, name, options):
        common = f"--mode train --shorthand es_toy --save_dir {models} --save_name {name}.pt --cpu --seed 1"
        module.main(f"{common} {options}".split())

    text, labels, expansions = _tokeniser_data(work)
    run(
        tokenizer,
        "tokenize",
        f"--lang es --txt_file {text} --label_file {labels} --dev_txt_file {text} --dev_label_file {labels} "
        f"--mwt_json_file {expansions} --dev_conll_gold {treebank} --conll_file {work}/out.conllu "
        "--steps 150 --eval_steps 150 --max_seqlen 60 --batch_size 16 --lr0 0.01 --hidden_dim 32",
    )
    data = f"--train_file {treebank} --eval_file {treebank} --output_file {work}/out.conllu"
    run(mwt_expander, "mwt", f"--lang es {data} --gold_file {treebank} --dict_only")
    run(lemmatizer, "lemma", f"{data} --dict_only")
    small = f"--lang es {data} --wordvec_pretrain_file {pretrain} --no_char --optim adam --lr 0.01 --max_steps 100"
    small += " --eval_interval 100 --hidden_dim 32 --deep_biaff_hidden_dim 32 --batch_size 100"
    small += " --dropout 0.1 --word_dropout 0"
    run(tagger, "pos", small)
    run(parser, "depparse", small)
    with mock.patch(
        "stanza.models.constituency.parser_training.EvaluateParser", _RisingScore
    ):  # the real one needs Java
        run(
            constituency_parser,
            "constituency",
            f"--lang es --train_file {trees} --eval_file {trees} --wordvec_pretrain_file {pretrain} --no_retag "
            "--no_multistage --epochs 25 --epoch_size 12 --hidden_size 32 --train_batch_size 4 --no_checkpoint",
        )
    return models


def _tokeniser_data(work):
    """Each character's label: 1 ends a word, 2 a sentence, 3 a word that stands for several."""
    shuffled = random.Random(0)
    paragraphs = [[text] for text in spanish.TEXTS] + [shuffled.sample(spanish.TEXTS, 3) for _ in range(12)]
    texts = [" ".join(paragraph) for paragraph in paragraphs]

    def label(text, at):
        if text[at] == ".":
            return "2"
        if text[at] == " " or text[at + 1] not in " .":
            return "0"
        return "3" if text[at - 2 : at + 1] == "del" else "1"

    files = work / "text.txt", work / "labels.txt", work / "expansions.json"
    files[0].write_text("\n\n".join(texts), "utf-8")
    files[1].write_text("\n\n".join("".join(label(text, at) for at in range(len(text))) for text in texts))
    files[2].write_text(json.dumps([[["del", ["de", "el"]], 4]]))
    return files


class _RisingScore:
    """Makes the last epoch's model the one that is kept."""

    def __init__(self, *_, **__):
        self._score = 0.0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        return False

    def process(self, _):
        self._score += 0.01
        return SimpleNamespace(f1=self._score, treeF1=[], HasField=lambda _: False)


def add_character_models(models, work):
    """Trains the lemmatiser again, on two random character models that are then moved into the folder."""
    from stanza.models import lemmatizer
    from stanza.models.common.char_model import CharacterLanguageModel
    from stanza.models.common.vocab import CharVocab

    sizes = {"char_emb_dim": 4, "char_hidden_dim": 8, "char_num_layers": 1, "char_dropout": 0, "char_rec_dropout": 0}
    vocabulary = {"char": CharVocab([sorted(set("\n ".join(spanish.TEXTS)))])}
    files = {side: work / f"{side}_charlm.pt" for side in ("forward", "backward")}
    for side, file in files.items():
        CharacterLanguageModel(sizes, vocabulary, is_forward_lm=side == "forward").save(str(file))
    (treebank := work / "es.conllu").write_text(spanish.conllu(), "utf-8")
    lemmatizer.main(
        f"--mode train --shorthand es_toy --save_dir {models} --save_name lemma.pt --cpu --seed 1 --num_epoch 1 "
        f"--train_file {treebank} --eval_file {treebank} --output_file {work}/out.conllu --hidden_dim 8 "
        f"--charlm --charlm_forward_file {files['forward']} --charlm_backward_file {files['backward']}".split()
    )
    for file in files.values():
        file.rename(models / file.name)

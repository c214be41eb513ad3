name: structure
description: The sets that a bag of words cannot solve. Every system is fixed beforehand, and meets its own controls.
datasets: [sts3k, paws-test, cannot-test, semantoneg, comparisons-test, hyperlex, sick-entailment]
embedders: minilm
controls: true
grids:
  - {}  # the embedder's own way, or else `inf`
  - compositions: sum
  - &trees {parsers: {name: spacy, optional: true}, structures: dependency, compositions: inf}
  # The 2022 article's functions and trees.
  - embedders: &table {name: en_core_web_lg, punctuation: drop, optional: true}
    compositions: [sum, avg, ind, joint, inf]
  - {<<: *trees, embedders: *table, compositions: [avg, ind, joint, inf]}
  - {embedders: *table, preset: whitened}
  # The 2021 article's preferences, as `beyond` chooses them for whole sentences.
  - {<<: *trees, embedders: {name: dense, context: both, optional: true}}
table:
  title: Sets that need structure
  columns:
    - {title: STS3k, dataset: sts3k}
    - {title: ordinary, dataset: sts3k, subset: non-adversarial}
    - {title: adversarial, dataset: sts3k, subset: adversarial}
    - {title: PAWS, dataset: paws-test}
    - {title: CANNOT, dataset: cannot-test}
    - {title: SemAntoNeg, dataset: semantoneg}
    - {title: same, dataset: comparisons-test, subset: same}
    - {title: more/less, dataset: comparisons-test, subset: ml}
    - {title: not, dataset: comparisons-test, subset: not}
    - {title: HyperLex, dataset: hyperlex}
    - {title: entailment, dataset: sick-entailment}
  note: "'ordinary' and 'adversarial' are parts of STS3k; 'same', 'more/less' and 'not' are the kinds of comparison."
  rivals:
    - name: Mean-CN (mean of ConceptNet vectors)
      source: &sts3k Fodor, De Deyne and Suzuki (2025), github.com/bmmlab/compositional-semantics-eval
      figures: [0.368, 0.800, -0.291]
    - name: SentBERT (mpnet)
      source: *sts3k
      figures: [0.587, 0.867, 0.160]
    - name: OpenAI
      source: *sts3k
      figures: [0.597, 0.889, 0.182]
    - name: DefSent
      source: *sts3k
      figures: [0.701, 0.862, 0.494]
    - name: VerbNet-dock-CN (hybrid)
      source: *sts3k
      figures: [0.672, 0.652, 0.647]

name: structure
description: The sets that a bag of words cannot solve. Every system is fixed beforehand or chosen on development data.
datasets: [sts3k, paws-test, cannot-test, semantoneg, comparisons-test, hyperlex, sick-entailment, stsb-test]
embedders: minilm
controls: true
grids:
  - {}  # the embedder's own way, or else `inf`
  - compositions: sum
  - &trees {parsers: &spacy {name: spacy, optional: true}, structures: dependency, compositions: inf}
  # The 2022 article's functions and trees.
  - embedders: &table {name: en_core_web_lg, punctuation: drop, lowercase: true, compounds: cut, optional: true}
    compositions: [sum, avg, ind, joint, inf]
  - {<<: *trees, embedders: *table, compositions: [avg, ind, joint, inf]}
  - {embedders: *table, preset: whitened}
  # The 2021 article's preferences, as `beyond` chooses them for whole sentences.
  - {<<: *trees, embedders: {name: dense, context: both, optional: true}}
  # What the studies below choose, on every set; and the alignments with and without roles.
  - {parsers: *spacy, compositions: roles}
  - {embedders: *table, parsers: *spacy, preset: roles-static}
  - embedders: *table
    parsers: *spacy
    preset: aligned
    similarities:
      - {name: greedy, match: lemmas, roles: [0, 0.5]}
      - {name: transport, match: lemmas, roles: [0, 0.5]}
  # The frontier. Nothing is chosen on it.
  - datasets: &frontier [sts3k, stsb-test]
    parsers: *spacy
    compositions: {name: roles, rho: &rhos [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7]}
  - datasets: *frontier
    embedders: *table
    parsers: *spacy
    preset: roles-static
    compositions: {name: roles, rho: *rhos}
  # The model that `icds train` writes by default, if it is there.
  - embedders: &taught {name: ./taught, optional: true}
  - {datasets: *frontier, embedders: *taught, parsers: *spacy, compositions: {name: roles, rho: *rhos}}
studies:
  # The rule: the best mean over the development sets that need structure, among the configurations that lose at most
  # 0.03 of ordinary similarity.
  - &role-study
    name: roles
    choose_on: [swaps-dev, paws-dev, cannot-dev, comparisons-dev, visla]
    keep: {dataset: sts-dev-clean, within: 0.03}
    datasets: [sts3k, paws-test, cannot-test, semantoneg, comparisons-test, stsb-test]
    parsers: *spacy
    compositions:
      - {name: roles, rho: 0, pair_share: 0.5, negation: adjectives}
      - name: roles
        rho: {from: 0.2, to: 0.5, step: 0.05}
        pair_share: [0.3, 0.5, 0.7]
        negation: [affixes, adjectives, verbs]
      # Each of these changes one thing.
      - {<<: &plain {name: roles, rho: [0.3, 0.4], pair_share: 0.5, negation: adjectives}, pair_share: [0, 1]}
      - {<<: *plain, negation: [none, negators]}
      - {<<: *plain, pairs: [written, usual, edges]}
      - {<<: *plain, within: inf}
    against: {embedders: minilm}
  - <<: *role-study
    name: roles-static
    embedders: *table
    transforms: &whitened {name: whiten, weighted: true, alpha: 1}
    against: {embedders: *table, transforms: *whitened, compositions: sum}
  - name: aligned
    choose_on: sts-dev-clean
    datasets: seven-set-mean
    embedders: *table
    transforms: [*whitened, {name: whiten, weighted: true}]
    parsers: *spacy
    similarities:
      - {name: greedy, power: &powers [1, 2, 3, 4], match: &matches [vectors, forms, lemmas], roles: [0, 0.2]}
      - {name: transport, power: *powers, match: *matches, roles: [0, 0.2]}
    against:
      - {embedders: *table, transforms: *whitened, compositions: sum}
      - {embedders: *table, preset: whitened}
  # With no `alpha`, the norms are the vectors' own, and owe nothing to a list of frequencies but the whitening.
  - &direction-study
    name: direction between words
    choose_on: [hyperlex-train, hyperlex-dev]
    datasets: hyperlex-test
    embedders: *table
    transforms: [none, &own-norms {name: whiten, weighted: true}, *whitened]
    compositions: [sum, inf]
    similarities: [inclusion, contrast, {name: greedy, directed: true}]
    against:
      - {embedders: frequency}
      - {embedders: *table, transforms: *own-norms, compositions: sum, similarities: cosine}
      - {embedders: *table, transforms: *whitened, compositions: sum, similarities: [inclusion, contrast]}
  - <<: *direction-study
    name: direction between sentences
    choose_on: [sick-entailment-train, sick-entailment-trial]
    datasets: sick-entailment
    against:
      - {embedders: length}
      - {embedders: frequency}
      - {embedders: *table, transforms: *whitened, compositions: [sum, inf], similarities: inclusion}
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
    - {title: STS-B, dataset: stsb-test, metric: spearman}
  frontiers:
    - {x: ordinary, y: adversarial}
    - {x: STS-B, y: STS3k}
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

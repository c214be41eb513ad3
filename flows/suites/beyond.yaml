name: beyond
description: The questions that the two articles left open. Every choice is made on development data.
predictions: best

# CoSimLex has no development split, so these settings are fixed, and all of them are reported.
grids:
  - datasets: cosimlex
    embedders: [{name: bert, words: mean}, {name: gpt2, words: mean}, &plain {name: en_core_web_lg, lowercase: true, compounds: cut}]
  - datasets: cosimlex
    embedders: [explicit, dense]
    parsers: spacy

studies:
  - name: static vectors
    choose_on: &graded-dev [stsb-dev, sick-trial, def2def-simlex999]
    datasets: &graded-test [stsb-test, sick-test, def2def-2022]
    embedders: &table {<<: *plain, punctuation: drop}
    compositions: [sum, inf]
    grids: &static-grids
      - embedders: [*table, {<<: *table, stopwords: stopwords-2022}]
        transforms:
          - none
          - {name: norm, alpha: &alphas [0, 0.5, 1, 1.5, 2, 3]}
          - {name: centre, weighted: true, alpha: *alphas}
          - {name: standardise, weighted: true, alpha: *alphas}
          - {name: remove_top, weighted: true, components: [3, 10], alpha: *alphas}
          - {name: whiten, weighted: [false, true], strength: [0.5, 0.75, 1], alpha: *alphas}
      - transforms: {name: whiten, weighted: true, strength: 0.75, alpha: [0.5, 1, 2], p: gpt2}
    against:
      # The 2022 article's systems: its compositions over the same table, and S-BERT.
      - embedders: [*plain, {<<: *plain, stopwords: stopwords-2022}]
        parsers: spacy
        structures: [sequence, dependency]
        directions: [l2r, r2l]
        compositions: [sum, avg, ind, joint, inf, inf_squared]
        similarities: [cosine, dot, euclidean, icm]
      - {embedders: sbert}
      - {embedders: *table, transforms: sif, compositions: mean}
      - {embedders: *table, transforms: usif, compositions: mean}
      - {embedders: *table, compositions: product}
      - {embedders: {name: tfidf, punctuation: drop}}
      - {embedders: {name: overlap, punctuation: drop}}

  - name: static vectors, for the seven sets
    choose_on: sts-dev-clean
    datasets: seven-set-mean
    embedders: *table
    compositions: [sum, inf]
    grids: *static-grids
    against:
      - {preset: whitened}
      - {embedders: {name: tfidf, punctuation: drop}}

  - name: λ and μ
    choose_on: *graded-dev
    datasets: *graded-test
    embedders: *table
    transforms: &whitened {name: whiten, weighted: true, strength: 0.75, alpha: 2}
    compositions: {lambda: {from: 0.5, to: 1.25, step: 0.25}, mu: {from: -2, to: 1, step: 0.25}}
    against:
      - {embedders: *table, transforms: *whitened, compositions: inf}

  - name: ICM's β
    choose_on: *graded-dev
    datasets: *graded-test
    embedders: *table
    transforms: {name: whiten, weighted: true, strength: 0.75, alpha: [0.5, 1, 2]}
    compositions: inf
    similarities: {name: icm, beta: {from: 1, to: 2, step: 0.1}}
    against:
      - {embedders: *table, transforms: *whitened, compositions: inf}

  - name: BERT
    choose_on: word2def-dev
    datasets: &definitions [word2def-2022, word2def-balanced]
    embedders: {name: bert, words: alone, layer: &layers {from: 0, to: 12, step: 2}}
    transforms: &of-lone-words
      - none
      - {name: remove_top, components: [3, 10], alpha: [0.5, 2]}
      - {name: whiten, strength: [0.5, 1], alpha: 2}
    compositions: sum
    against:
      - &article-bert {embedders: bert, compositions: {lambda: 0.25, mu: 0.5}}
      - {embedders: sbert}

  - name: GPT-2
    choose_on: word2def-dev
    datasets: *definitions
    embedders: {name: gpt2, words: alone, prefix: "The word ", layer: *layers}
    transforms: *of-lone-words
    compositions: sum
    against:
      - &article-gpt2 {embedders: {name: gpt2, layer: 2}, compositions: {lambda: 0.25, mu: 0.5}, directions: r2l}
      - {embedders: sbert}

  # These two keep the article's layer and its running text, to show what a transform does by itself.
  - name: BERT in context
    choose_on: word2def-dev
    datasets: *definitions
    embedders: {name: bert, words: mean}
    transforms: &of-running-text
      - none
      - {name: centre, fit_on: &both [lee-news, wordfreq], weighted: false, alpha: [0, 2]}
      - {name: remove_top, fit_on: *both, weighted: false, components: [3, 10, 30], alpha: [0, 2]}
      - {name: whiten, fit_on: *both, weighted: false, strength: [0.5, 1], alpha: [0, 2]}
    compositions: [sum, inf]
    against: *article-bert

  - name: GPT-2 in context
    choose_on: word2def-dev
    datasets: *definitions
    embedders: {name: gpt2, words: mean, layer: 2}
    transforms: *of-running-text
    compositions: [sum, inf]
    against: *article-gpt2

  - name: preferences in sentences
    choose_on: [stsb-dev, sick-trial]
    datasets: [stsb-test, sick-test]
    embedders: &in-context
      - {name: explicit, context: l2r}
      - {name: explicit, context: r2l}
      - {name: explicit, context: both}
      - {name: dense, context: l2r}
      - {name: dense, context: r2l}
      - {name: dense, context: both}
    parsers: spacy
    structures: dependency
    compositions: [sum, inf]
    against:
      - {embedders: {name: dense, context: none}, parsers: spacy, structures: dependency, compositions: [sum, inf]}

  - name: preferences in relative clauses
    choose_on: relpron-dev
    datasets: relpron-test
    embedders: *in-context
    compositions: [sum, inf]
    readouts: [text, target]
    against:
      - &plain-sum {embedders: *plain, compositions: sum}

  - name: transformers in relative clauses
    choose_on: relpron-dev
    datasets: relpron-test
    embedders: [{name: bert, words: mean, layer: *layers}, {name: gpt2, words: mean, layer: *layers}]
    transforms: [none, {name: remove_top, fit_on: *both, weighted: false, components: 10}]
    compositions: sum
    readouts: [text, target]
    against: [*plain-sum, {embedders: sbert}]

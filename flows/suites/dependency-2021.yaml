name: dependency-2021
description: The experiments of Gamallo, de Prada Corral and Garcia (2021), beside their published figures.
controls: true
test: both  # the article's test stands beside the calibrated one

datasets: [ml2008, gs2011]
# The article's settings, and the defaults. Name the counts with --corpus.
embedders:
  - explicit-2021
  - explicit
  - {name: dense-2021, optional: true}
  - {name: dense, optional: true}

grids:
  # Table 1. With `sum`, the read-out `head` is the bare verb.
  - compositions: [incremental, sum]
    readouts: [text, head]

  - readouts: [dependent]

  - datasets: [gs2011]
    directions: [r2l]
    readouts: [text, head, dependent]

  - datasets: [gs2011]
    directions: [both]

  # Table 2
  - compositions: [model]
    embedders:
      - {name: sentence-transformers/bert-large-nli-mean-tokens, label: sbert-large, optional: true}
      - sbert
      - {name: sentence-transformers/roberta-base-nli-mean-tokens, label: sbert-roberta, optional: true}
      - sbert-distilbert

  - readouts: [head, subject, object]
    embedders:
      - {name: bert-large, layer: &last-four [-4, -3, -2, -1], combine: sum, words: first}
      - {name: bert-large, layer: *last-four, combine: concat, words: first}
      - {name: bert, layer: *last-four, combine: sum, words: first}
      - {name: bert, layer: *last-four, combine: concat, words: first}
      - {name: roberta, layer: *last-four, combine: sum, words: first}
      - {name: roberta, layer: *last-four, combine: concat, words: first}
      - {name: distilbert, layer: *last-four, combine: sum, words: first}
      - {name: distilbert, layer: *last-four, combine: concat, words: first}

published:
  - {source: Table 1, label: sum of the words, published: 0.1850,
     note: &size "The published figures took 2,500 million words of Wikipedia and another parser; their dense space is word2vec.",
     where: {dataset: ml2008, embedder: explicit-2021, composition: sum, metric: harmonic_mean}}
  - {source: Table 1, label: bare verb, published: 0.0837, note: *size,
     where: {dataset: ml2008, embedder: explicit-2021, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3222, note: *size,
     where: {dataset: ml2008, embedder: explicit-2021, composition: incremental, readout: text, metric: harmonic_mean}}
  - {source: Table 1, published: 0.2580, note: *size,
     where: {dataset: ml2008, embedder: explicit-2021, composition: incremental, readout: head, metric: harmonic_mean}}
  - {source: Table 1, published: 0.2921, note: *size,
     where: {dataset: ml2008, embedder: explicit-2021, composition: incremental, readout: dependent, metric: harmonic_mean}}
  - {source: Table 1, label: sum of the words, published: 0.0325, note: *size,
     where: {dataset: ml2008, embedder: dense-2021, composition: sum, metric: harmonic_mean}}
  - {source: Table 1, label: bare verb, published: 0.2129, note: *size,
     where: {dataset: ml2008, embedder: dense-2021, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1, published: 0.2200, note: *size,
     where: {dataset: ml2008, embedder: dense-2021, composition: incremental, readout: text, metric: harmonic_mean}}
  - {source: Table 1, published: 0.0923, note: *size,
     where: {dataset: ml2008, embedder: dense-2021, composition: incremental, readout: head, metric: harmonic_mean}}
  - {source: Table 1, published: 0.0532, note: *size,
     where: {dataset: ml2008, embedder: dense-2021, composition: incremental, readout: dependent, metric: harmonic_mean}}
  - {source: Table 1, label: sum of the words, published: 0.2157, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: sum, metric: harmonic_mean}}
  - {source: Table 1, label: bare verb, published: 0.0837, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1, published: 0.4480, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: incremental, readout: text, direction: both, metric: harmonic_mean}}
  - {source: Table 1, published: 0.4679, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: incremental, readout: text, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3462, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: incremental, readout: head, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1, published: 0.2055, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: incremental, readout: dependent, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3617, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: incremental, readout: text, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3668, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: incremental, readout: head, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1, published: 0.4195, note: *size,
     where: {dataset: gs2011, embedder: explicit-2021, composition: incremental, readout: dependent, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1, label: sum of the words, published: 0.2818, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: sum, metric: harmonic_mean}}
  - {source: Table 1, label: bare verb, published: 0.3549, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3759, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: incremental, readout: text, direction: both, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3478, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: incremental, readout: text, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1, published: 0.2998, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: incremental, readout: head, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1, published: 0.2088, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: incremental, readout: dependent, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3718, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: incremental, readout: text, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1, published: 0.2998, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: incremental, readout: head, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1, published: 0.3606, note: *size,
     where: {dataset: gs2011, embedder: dense-2021, composition: incremental, readout: dependent, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: sum of the words, published: 0.1850, note: *size,
     where: {dataset: ml2008, embedder: explicit, composition: sum, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: bare verb, published: 0.0837, note: *size,
     where: {dataset: ml2008, embedder: explicit, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3222, note: *size,
     where: {dataset: ml2008, embedder: explicit, composition: incremental, readout: text, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.2580, note: *size,
     where: {dataset: ml2008, embedder: explicit, composition: incremental, readout: head, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.2921, note: *size,
     where: {dataset: ml2008, embedder: explicit, composition: incremental, readout: dependent, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: sum of the words, published: 0.0325, note: *size,
     where: {dataset: ml2008, embedder: dense, composition: sum, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: bare verb, published: 0.2129, note: *size,
     where: {dataset: ml2008, embedder: dense, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.2200, note: *size,
     where: {dataset: ml2008, embedder: dense, composition: incremental, readout: text, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.0923, note: *size,
     where: {dataset: ml2008, embedder: dense, composition: incremental, readout: head, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.0532, note: *size,
     where: {dataset: ml2008, embedder: dense, composition: incremental, readout: dependent, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: sum of the words, published: 0.2157, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: sum, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: bare verb, published: 0.0837, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.4480, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: incremental, readout: text, direction: both, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.4679, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: incremental, readout: text, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3462, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: incremental, readout: head, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.2055, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: incremental, readout: dependent, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3617, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: incremental, readout: text, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3668, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: incremental, readout: head, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.4195, note: *size,
     where: {dataset: gs2011, embedder: explicit, composition: incremental, readout: dependent, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: sum of the words, published: 0.2818, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: sum, metric: harmonic_mean}}
  - {source: Table 1 (default settings), label: bare verb, published: 0.3549, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: null, readout: head, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3759, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: incremental, readout: text, direction: both, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3478, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: incremental, readout: text, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.2998, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: incremental, readout: head, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.2088, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: incremental, readout: dependent, direction: l2r, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3718, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: incremental, readout: text, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.2998, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: incremental, readout: head, direction: r2l, metric: harmonic_mean}}
  - {source: Table 1 (default settings), published: 0.3606, note: *size,
     where: {dataset: gs2011, embedder: dense, composition: incremental, readout: dependent, direction: r2l, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3212,
     where: {dataset: ml2008, embedder: sbert-large, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1159, recomputed: 0.1159, tolerance: 0.003,
     where: {dataset: ml2008, embedder: sbert, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: 0.2483,
     where: {dataset: ml2008, embedder: sbert-roberta, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0272, recomputed: 0.0272, tolerance: 0.003,
     where: {dataset: ml2008, embedder: sbert-distilbert, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: -0.1103, recomputed: -0.1104, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert-large, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: -0.0775, recomputed: -0.0775, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1040, recomputed: 0.0557, tolerance: 0.003,
     note: &roberta "RoBERTa differs from the article, whose script finds words by BERT's token conventions.",
     where: {dataset: ml2008, embedder: roberta, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: -0.1123, recomputed: -0.1124, tolerance: 0.003,
     where: {dataset: ml2008, embedder: distilbert, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1444, recomputed: 0.1444, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert-large, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0723, recomputed: 0.0723, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1443, recomputed: 0.1419, tolerance: 0.003, note: *roberta,
     where: {dataset: ml2008, embedder: roberta, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: -0.0552, recomputed: -0.0552, tolerance: 0.003,
     where: {dataset: ml2008, embedder: distilbert, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: -0.1168, recomputed: -0.1163, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert-large, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: -0.0778, recomputed: -0.0778, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0994, recomputed: 0.0666, tolerance: 0.003, note: *roberta,
     where: {dataset: ml2008, embedder: roberta, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: -0.1145, recomputed: -0.1145, tolerance: 0.003,
     where: {dataset: ml2008, embedder: distilbert, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1450, recomputed: 0.1450, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert-large, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0604, recomputed: 0.0604, tolerance: 0.003,
     where: {dataset: ml2008, embedder: bert, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1432, recomputed: 0.1471, tolerance: 0.003, note: *roberta,
     where: {dataset: ml2008, embedder: roberta, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: -0.0460, recomputed: -0.0461, tolerance: 0.003,
     where: {dataset: ml2008, embedder: distilbert, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.5646,
     where: {dataset: gs2011, embedder: sbert-large, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: 0.4906, recomputed: 0.4910, tolerance: 0.003,
     where: {dataset: gs2011, embedder: sbert, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: 0.4612,
     where: {dataset: gs2011, embedder: sbert-roberta, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3838, recomputed: 0.3840, tolerance: 0.003,
     where: {dataset: gs2011, embedder: sbert-distilbert, readout: text, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3521, recomputed: 0.3528, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert-large, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3105, recomputed: 0.3101, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1151, recomputed: 0.3505, tolerance: 0.003, note: *roberta,
     where: {dataset: gs2011, embedder: roberta, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3373, recomputed: 0.3373, tolerance: 0.003,
     where: {dataset: gs2011, embedder: distilbert, readout: head, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0929, recomputed: 0.0933, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert-large, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0407, recomputed: 0.0407, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1023, recomputed: 0.0947, tolerance: 0.003, note: *roberta,
     where: {dataset: gs2011, embedder: roberta, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: -0.0054, recomputed: -0.0058, tolerance: 0.003,
     where: {dataset: gs2011, embedder: distilbert, readout: subject, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1988, recomputed: 0.1992, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert-large, readout: object, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0424, recomputed: 0.0403, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert, readout: object, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0385, recomputed: 0.2599, tolerance: 0.003, note: *roberta,
     where: {dataset: gs2011, embedder: roberta, readout: object, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0661, recomputed: 0.0661, tolerance: 0.003,
     where: {dataset: gs2011, embedder: distilbert, readout: object, combine: sum, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3448, recomputed: 0.3455, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert-large, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3034, recomputed: 0.3035, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1139, recomputed: 0.3512, tolerance: 0.003, note: *roberta,
     where: {dataset: gs2011, embedder: roberta, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.3281, recomputed: 0.3281, tolerance: 0.003,
     where: {dataset: gs2011, embedder: distilbert, readout: head, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0948, recomputed: 0.0952, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert-large, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0489, recomputed: 0.0489, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.1015, recomputed: 0.1002, tolerance: 0.003, note: *roberta,
     where: {dataset: gs2011, embedder: roberta, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, recomputed: -0.0013, tolerance: 0.003,
     where: {dataset: gs2011, embedder: distilbert, readout: subject, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.2036, recomputed: 0.2040, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert-large, readout: object, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0413, recomputed: 0.0413, tolerance: 0.003,
     where: {dataset: gs2011, embedder: bert, readout: object, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0474, recomputed: 0.2621, tolerance: 0.003, note: *roberta,
     where: {dataset: gs2011, embedder: roberta, readout: object, combine: concat, metric: harmonic_mean}}
  - {source: Table 2, published: 0.0808, recomputed: 0.0808, tolerance: 0.003,
     where: {dataset: gs2011, embedder: distilbert, readout: object, combine: concat, metric: harmonic_mean}}

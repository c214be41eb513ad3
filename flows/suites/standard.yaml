name: standard
description: The seven similarity sets that most papers report, and their mean.
datasets: [sts2012, sts2013, sts2014, sts2015, sts2016, stsb-test, sick, seven-set-mean]
embedders: minilm
controls: [overlap, tfidf, length, frequency]
grids:
  - {}  # the embedder's own way, or else `inf`
  - compositions: mean
  - {embedders: {name: en_core_web_lg, optional: true}, compositions: mean}
  - {embedders: {name: en_core_web_lg, optional: true}, preset: whitened}
  - {embedders: {name: en_core_web_lg, optional: true}, preset: whitened-clean}
table:
  title: Semantic textual similarity
  note: Each year's tracks are pooled. MTEB's SICK-R has 9,927 pairs where ours has 9,840, and its rows' means are worked out from its seven figures.
  columns:
    - {title: STS12, dataset: sts2012, metric: spearman}
    - {title: STS13, dataset: sts2013, metric: spearman}
    - {title: STS14, dataset: sts2014, metric: spearman}
    - {title: STS15, dataset: sts2015, metric: spearman}
    - {title: STS16, dataset: sts2016, metric: spearman}
    - {title: STS-B, dataset: stsb-test, metric: spearman}
    - {title: SICK-R, dataset: sick, metric: spearman}
    - {title: mean, dataset: seven-set-mean, metric: spearman}
  rivals:
    - name: average GloVe
      source: &sbert Reimers and Gurevych (2019), Table 1
      figures: [0.5514, 0.7066, 0.5973, 0.6825, 0.6366, 0.5802, 0.5376, 0.6132]
    - name: average GloVe, by Yokoi et al.
      source: &zipf Yokoi et al. (2024), github.com/thoth000/zipfian-whitening
      figures: [0.5646, 0.5041, 0.5113, 0.5860, 0.4903, 0.4617, 0.5701, 0.5269]
    - name: average fastText
      source: *zipf
      figures: [0.5794, 0.6897, 0.6237, 0.7226, 0.6359, 0.5982, 0.5999, 0.6356]
    - name: Zipfian whitening, GloVe
      source: *zipf
      figures: [0.5776, 0.7222, 0.6704, 0.7680, 0.7172, 0.6692, 0.6180, 0.6775]
    - name: Zipfian whitening, fastText
      source: *zipf
      figures: [0.5886, 0.7385, 0.6843, 0.7807, 0.7400, 0.6955, 0.6285, 0.6937]
    - name: potion-base-8M
      source: &mteb MTEB, github.com/embeddings-benchmark/results
      figures: [0.6225, 0.7728, 0.7191, 0.7975, 0.7626, 0.7541, 0.6468, 0.7251]
    - name: static-similarity-mrl-multilingual-v1
      source: *mteb
      figures: [0.7157, 0.7433, 0.7282, 0.8253, 0.7845, 0.7994, 0.6832, 0.7542]
    - name: BERT-base-whitening
      source: arXiv:2104.08821, Table 5
      figures: [0.5783, 0.6690, 0.6090, 0.7508, 0.7131, 0.6824, 0.6373, 0.6628]
    - name: SBERT-NLI-base
      source: *sbert
      figures: [0.7097, 0.7653, 0.7319, 0.7909, 0.7430, 0.7703, 0.7291, 0.7489]
    - name: all-MiniLM-L6-v2
      source: *mteb
      figures: [0.7237, 0.8060, 0.7559, 0.8539, 0.7899, 0.8203, 0.7758, 0.7894]
    - name: all-mpnet-base-v2
      source: *mteb
      figures: [0.7263, 0.8348, 0.7800, 0.8566, 0.8003, 0.8342, 0.8059, 0.8054]

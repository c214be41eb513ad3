name: icds-2022
description: The experiments of Amigó, Ariza-Casabona, Fresno and Martí (2022), beside their published figures.
predictions: best  # all of them would be tens of millions of rows
controls: true
test: both  # the article's test stands beside the calibrated one

datasets: [sts-2022, sick, def2def-2022, word2def-2022]
directions: [l2r, r2l]
# The authors' code computes `inf_squared` under the name INF.
compositions: [sum, mean, avg, ind, joint, inf, inf_squared]
# In WORD2DEF they estimate β for each definition.
similarities: [cosine, dot, euclidean, icm, {name: icm, beta: per_group}]

grids:
  # The article looks each token up in lower case.
  - embedders: &tables
      - &table {name: googlenews, lowercase: true, compounds: cut, unknown: skip}
      - {<<: *table, stopwords: stopwords-2022}
    structures: [sequence, constituency, dependency]

  - embedders: [bert, {name: gpt2, layer: 2}]
    # Their code ran `avg` on these two with the sign of μ turned, and Table 5 comes from that.
    compositions: [sum, mean, max, avg, ind, joint, inf, inf_squared, {lambda: 0.25, mu: 0.5}]

  - embedders: [bert]
    compositions: [cls]

  - embedders: [sbert]
    compositions: [model]

  # Frequency alone solves WORD2DEF. Its balanced form is seven times as large, and so gets the main settings only.
  - &balanced
    datasets: word2def-balanced
    embedders: *tables
    directions: l2r
    compositions: [sum, inf]
    similarities: [cosine, {name: icm, beta: per_group}]
  - {<<: *balanced, embedders: [bert, {name: gpt2, layer: 2}], compositions: [sum, inf, {lambda: 0.25, mu: 0.5}]}
  - {<<: *balanced, embedders: sbert, compositions: model}

published:
  - {source: Table 7, published: 0.8840, recomputed: 0.8840, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: sbert, composition: model, similarity: cosine, metric: roc_auc}}
  - {source: Table 7, published: 0.8819, recomputed: 0.8819, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: sbert, composition: model, similarity: dot, metric: roc_auc}}
  - {source: Table 7, published: 0.9447, recomputed: 0.9447, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: sbert, composition: model, similarity: icm, beta: per_group, metric: roc_auc}}
  - {source: Table 7, published: 0.8837, recomputed: 0.8837, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: sbert, composition: model, similarity: euclidean, metric: roc_auc}}
  - {source: Table 5, published: 0.6609, recomputed: 0.6609, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: bert, lambda: 0.25, mu: 0.5, direction: l2r, similarity: cosine, metric: roc_auc}}
  - {source: Table 5, published: 0.4713, recomputed: 0.4713, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: gpt2, layer: 2, lambda: 0.25, mu: 0.5, direction: r2l, similarity: cosine, metric: roc_auc}}
  - {source: Table 5, published: 0.5133, recomputed: 0.5144, tolerance: 0.002,
     where: {dataset: word2def-2022, embedder: bert, composition: cls, similarity: cosine, metric: roc_auc}}
  - {source: Table 7, published: 0.9511,
     where: {dataset: word2def-2022, embedder: googlenews, composition: avg, similarity: cosine, metric: roc_auc}}
  - {source: Table 7, published: 0.9340,
     where: {dataset: word2def-2022, embedder: googlenews, composition: avg, similarity: dot, metric: roc_auc}}
  - {source: Table 7, published: 0.9550,
     where: {dataset: word2def-2022, embedder: googlenews, composition: avg, similarity: icm, beta: per_group, metric: roc_auc}}
  - {source: Table 7, published: 0.7643,
     where: {dataset: word2def-2022, embedder: googlenews, composition: avg, similarity: euclidean, metric: roc_auc}}
  - {source: Table 7, published: 0.9595,
     where: {dataset: word2def-2022, embedder: googlenews, composition: ind, similarity: cosine, metric: roc_auc}}
  - {source: Table 7, published: 0.9179,
     where: {dataset: word2def-2022, embedder: googlenews, composition: ind, similarity: dot, metric: roc_auc}}
  - {source: Table 7, published: 0.9586,
     where: {dataset: word2def-2022, embedder: googlenews, composition: ind, similarity: icm, beta: per_group, metric: roc_auc}}
  - {source: Table 7, published: 0.6722,
     where: {dataset: word2def-2022, embedder: googlenews, composition: ind, similarity: euclidean, metric: roc_auc}}
  - {source: Table 7, published: 0.9597,
     where: {dataset: word2def-2022, embedder: googlenews, composition: joint, similarity: cosine, metric: roc_auc}}
  - {source: Table 7, published: 0.9320,
     where: {dataset: word2def-2022, embedder: googlenews, composition: joint, similarity: dot, metric: roc_auc}}
  - {source: Table 7, published: 0.9617,
     where: {dataset: word2def-2022, embedder: googlenews, composition: joint, similarity: icm, beta: per_group, metric: roc_auc}}
  - {source: Table 7, published: 0.7465,
     where: {dataset: word2def-2022, embedder: googlenews, composition: joint, similarity: euclidean, metric: roc_auc}}
  - {source: Table 7, published: 0.9596,
     where: {dataset: word2def-2022, embedder: googlenews, composition: inf_squared, similarity: cosine, metric: roc_auc}}
  - {source: Table 7, published: 0.9253,
     where: {dataset: word2def-2022, embedder: googlenews, composition: inf_squared, similarity: dot, metric: roc_auc}}
  - {source: Table 7, published: 0.9605,
     where: {dataset: word2def-2022, embedder: googlenews, composition: inf_squared, similarity: icm, beta: per_group, metric: roc_auc}}
  - {source: Table 7, published: 0.7070,
     where: {dataset: word2def-2022, embedder: googlenews, composition: inf_squared, similarity: euclidean, metric: roc_auc}}
  - {source: Table 7, published: 0.9589,
     where: {dataset: word2def-2022, embedder: googlenews, composition: sum, similarity: cosine, metric: roc_auc}}
  - {source: Table 7, published: 0.8926,
     where: {dataset: word2def-2022, embedder: googlenews, composition: sum, similarity: dot, metric: roc_auc}}
  - {source: Table 7, published: 0.9519,
     where: {dataset: word2def-2022, embedder: googlenews, composition: sum, similarity: icm, beta: per_group, metric: roc_auc}}
  - {source: Table 7, published: 0.5981,
     where: {dataset: word2def-2022, embedder: googlenews, composition: sum, similarity: euclidean, metric: roc_auc}}
  - {source: chart, recomputed: 0.4681, tolerance: 0.0005,
     where: {dataset: def2def-2022, embedder: sbert, composition: model, similarity: cosine, metric: pearson}}
  - {source: chart, recomputed: 0.7509, tolerance: 0.0005,
     where: {dataset: sts-2022, embedder: sbert, composition: model, similarity: cosine, metric: pearson}}
  - {source: not published, recomputed: 0.8838, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: sbert, composition: model, similarity: icm, beta: estimated, metric: roc_auc}}
  - {source: not published, recomputed: 0.6658, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: bert, composition: avg, direction: l2r, similarity: cosine, metric: roc_auc}}
  - {source: not published, recomputed: 0.4499, tolerance: 0.0005,
     where: {dataset: word2def-2022, embedder: gpt2, layer: 2, composition: joint, direction: l2r, similarity: cosine, metric: roc_auc}}

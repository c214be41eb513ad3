name: icds-2022-spacy
description: >-
  The static grid of icds-2022 with stand-ins: en_core_web_lg's vectors for GoogleNews, and spaCy's trees for
  Stanza's and the released ones. These are not the article's figures.
predictions: best
controls: true
test: both  # the article's test stands beside the calibrated one

datasets: [sts-2022, sick, def2def-2022, word2def-2022]
# The article looks each token up in lower case.
embedders:
  - &table {name: en_core_web_lg, lowercase: true, compounds: cut}
  - {<<: *table, stopwords: stopwords-2022}
directions: [l2r, r2l]
compositions: [sum, mean, avg, ind, joint, inf, inf_squared]
similarities: [cosine, dot, euclidean, icm, {name: icm, beta: per_group}]

grids:
  - parsers: [spacy]
    structures: [sequence, dependency]

  # spaCy gives no constituency trees, so these are the released ones, which SICK lacks.
  - datasets: [sts-2022, def2def-2022, word2def-2022]
    structures: [constituency]

  # Frequency alone solves WORD2DEF. Its balanced form is seven times as large, and so gets the main settings only.
  - datasets: word2def-balanced
    directions: l2r
    compositions: [sum, inf]
    similarities: [cosine, {name: icm, beta: per_group}]

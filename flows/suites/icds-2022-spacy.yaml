name: icds-2022-spacy
description: >-
  The static grid of icds-2022 with stand-ins: en_core_web_lg's vectors for GoogleNews, and spaCy's trees for
  Stanza's and the released ones. These are not the article's figures.
predictions: best
test: williams  # the article's

datasets: [sts-2022, sick, def2def-2022, word2def-2022]
embedders: [en_core_web_lg, {name: en_core_web_lg, stopwords: stopwords-2022}]
directions: [l2r, r2l]
compositions: [sum, mean, avg, ind, joint, inf, inf_squared]
similarities: [cosine, dot, euclidean, icm, {name: icm, beta: per_group}]

grids:
  - parsers: [spacy]
    structures: [sequence, dependency]

  # spaCy gives no constituency trees, so these are the released ones, which SICK lacks.
  - datasets: [sts-2022, def2def-2022, word2def-2022]
    structures: [constituency]

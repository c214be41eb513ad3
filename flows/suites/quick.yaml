name: quick
description: The 2022 article's compositions and similarities, and role binding, with MiniLM, on data that a package index and the model hub supply.

datasets:
  - def2def-simlex999
  - def2def-wordsim353
  - word2def-small
  - word2def-small-balanced  # in the other, a word's frequency gives it away
  - who-did-what  # it needs structure, and brings its own trees
  - {name: def2def, optional: true}
  - {name: stsb-test, optional: true}
directions: [l2r, r2l]
similarities: [cosine, dot, euclidean, icm]
controls: [overlap, tfidf, length, frequency]  # --controls adds shuffled words and random trees
test: both  # the article's test stands beside the calibrated one

grids:
  - embedders: [minilm]
    compositions: [model, cls]

  - embedders: [minilm, minilm-static]
    compositions: [sum, mean, max, avg, ind, joint, inf, inf_squared]

  - embedders: [minilm-static]
    parsers: [{name: spacy, optional: true}]
    structures: [dependency]
    compositions: [avg, ind, joint, inf, inf_squared]

  - embedders: [minilm, minilm-static]
    parsers: [{name: spacy, optional: true}]
    compositions: [roles]
    similarities: [cosine]

  - embedders: [minilm-static]
    preset: whitened

  # The same without its transform, to show what that does by itself.
  - embedders: [{name: minilm-static, punctuation: drop}]
    compositions: [sum]

datasets: [dev.tsv, test.tsv, {name: mean, of: [test.tsv, other.tsv], label: both}]
controls: [shuffled, length]
language: en
embedders: vectors.txt
choose_on: dev.tsv
grids:
  - {compositions: [sum, inf, "mine.py:blend"]}
  - {compositions: {lambda: 1, mu: 0.3}, similarities: [icm, {name: icm, beta: 1.5}]}
  - {compositions: sum, transforms: [{name: whiten, fit_on: words.txt}, {name: norm, alpha: 2, p: counts.txt}]}
  - {compositions: sum, embedders: [{name: vectors.txt, stopwords: stop.txt}, overlap]}

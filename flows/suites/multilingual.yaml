name: multilingual
description: The STS Benchmark in Spanish, German, French and Portuguese. Every system is fixed beforehand.
datasets:
  - stsb-test-es
  - stsb-test-de
  - stsb-test-fr
  - stsb-test-pt
  - {name: mean, of: [stsb-test-es, stsb-test-de, stsb-test-fr, stsb-test-pt], label: four-language-mean}
embedders: [{name: minilm-multilingual, optional: true}]
controls: true
grids:
  - {}  # the embedder's own way, or else `inf`
  - compositions: mean
  - embedders: &table {name: "<language>_core_news_md", label: spacy-md, punctuation: drop}
    compositions: [sum, inf]
  - {embedders: *table, parsers: spacy, structures: dependency, compositions: inf}
  - {embedders: *table, preset: whitened}
table:
  title: The STS Benchmark's test split, translated by machine
  columns:
    - {title: Spanish, dataset: stsb-test-es}
    - {title: German, dataset: stsb-test-de}
    - {title: French, dataset: stsb-test-fr}
    - {title: Portuguese, dataset: stsb-test-pt}
    - {title: mean, dataset: four-language-mean}

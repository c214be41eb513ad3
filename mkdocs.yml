site_name: ICDS
use_directory_urls: false  # so that the site also opens from a folder
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: material
  font: false  # or it would be fetched
  features: [navigation.tabs, navigation.footer, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-tos:
      - Score your own pairs: how-to/own-pairs.md
      - Write a suite: how-to/suite.md
      - Choose on development data: how-to/choose.md
      - Make a table for a paper: how-to/paper.md
      - Query the results in Polars: recipes.md
      - Count your own corpus: how-to/corpus.md
      - Run on a cluster: how-to/cluster.md
      - Plug in your own:
          - Composition: how-to/composition.md
          - Similarity: how-to/similarity.md
          - Embedder: how-to/embedder.md
          - Transform: how-to/transform.md
          - Parser: how-to/parser.md
          - Metric: how-to/metric.md
      - Contribute: contributing.md
      - Add a built-in: extending.md
  - Reference:
      - Glossary: glossary.md
      - Using ICDS:
          - commands.md
          - python.md
          - suites.md
          - encoding.md
          - plugins.md
          - sharing.md
          - catalog.md
          - operations.md
      - Systems:
          - embedders.md
          - words.md
          - transforms.md
          - trees.md
          - composition.md
          - roles.md
          - training.md
          - alignment.md
          - preferences.md
          - phrases.md
          - thematic-fit.md
          - idioms.md
          - presets.md
          - properties.md
      - Data:
          - datasets.md
          - choices.md
          - corpora.md
      - Reading results:
          - answer.md
          - report.md
          - queries.md
          - results.md
          - statistics.md
          - controls.md
      - Findings:
          - reproduction.md
          - dependency-2021.md
          - benchmarks.md
          - structure.md
          - beyond.md
          - phrase-study.md
      - About ICDS:
          - performance.md
          - design.md
          - limits.md

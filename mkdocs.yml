site_name: ICDS
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: material
  font: false  # or it would be fetched
  features: [navigation.tabs, navigation.footer, content.code.copy]
extra: {polyfills: [assets/iframe-worker.js]}
extra_css: [assets/manual.css]
markdown_extensions:
  - tables
  - pymdownx.highlight: {pygments_lang_class: true, extend_pygments_lang: [{name: csv, lang: output}]}
  - pymdownx.superfences
  - toc: {permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}
plugins:
  - offline  # so that the site and its search also work from a folder
  - search: {separator: '[\s\-,.:;!?=\[\]{}()"`/*]+'}  # so that `csv` finds my_pairs.csv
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
      - how-to/own-pairs.md
      - how-to/composition.md
      - how-to/choose.md
      - how-to/paper.md
      - recipes.md
  - Using ICDS:
      - commands.md
      - python.md
      - suites.md
      - encoding.md
      - plugins.md
      - sharing.md
      - operations.md
      - glossary.md
  - Systems:
      - presets.md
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
      - properties.md
  - Data:
      - datasets.md
      - tasks.md
      - corpora.md
      - catalog.md
  - Results:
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
  - About:
      - performance.md
      - limits.md
      - design.md
      - contributing.md
      - extending.md

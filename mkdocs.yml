# `mkdocs build --strict` writes the manual to build/site. It needs the extra `docs`, and no network.
site_name: hierspark
site_dir: build/site
use_directory_urls: false  # so that the pages also link to each other when opened as files
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # the default fonts come from Google's servers
  features: [navigation.sections, navigation.footer, content.code.copy]

nav:
  - Home: index.md
  - Start:
      - start/first-model.md
      - start/nightly.md
      - start/glossary.md
  - Guides:
      - guides/taxonomies.md
      - guides/rows.md
      - guides/cost-matrix.md
      - guides/training.md
      - guides/prediction.md
      - guides/penalties.md
      - guides/evaluation.md
      - guides/unlabelled.md
      - guides/label-sets.md
      - guides/deployment.md
  - Reference:
      - reference/api/hierspark.md
      - reference/api/ml.md
      - reference/api/metrics.md
      - reference/jobs.md
      - reference/benchmarks.md
      - reference/papers.md
      - reference/contributing.md

# --strict turns these warnings into failures.
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 4

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/parameter_types.py]
            filters: ["!^_", "!^[gs]et[A-Z]"]  # each class documents its Params once
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true

site_name: farmetric
site_description: Feature AwaRe Metric learning for tables and embeddings
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

hooks: [docs/site_pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - choosing.md
      - Examples: examples.md
  - Learn a metric: [metric.md, columns.md, migrating.md]
  - Predict and explain:
      [classify.md, estimate.md, time.md, reasons.md, scores.md, questions.md, report.md, explore.md]
  - Search and link: [search.md, comparables.md, embeddings.md, linkage.md]
  - Deploy: [deploy.md, vector-store.md, serve.md, new-rows.md, scaling.md]
  - Reference:
      [api.md, api-reference.md, cli.md, command-reference.md, files.md, model-file.md, changelog.md]
  - Methods: [method.md, table-model.md, algorithms.md, benchmarks.md, paper.md, architecture.md]

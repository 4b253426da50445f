site_name: ital_jax
site_description: Information-theoretic active learning in JAX
strict: true
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_signature_annotations: true
            separate_signature: true
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - Home: index.md
  - Using it:
      - install.md
      - own-data.md
      - labelling.md
      - tables.md
      - text.md
      - pictures.md
      - estimates.md
      - audit.md
      - finding.md
      - backtest.md
      - learner.md
      - choosing.md
      - extending.md
      - scale.md
  - The pure functions:
      - criteria.md
      - baselines.md
      - loop.md
      - gp.md
      - linear.md
      - separators.md
      - maths.md
  - Measurements:
      - default-model.md
      - efficiency.md
      - speed.md
      - reproduction.md
      - data.md
  - Reference:
      - formats.md
      - architecture.md
  - API:
      - api/learner.md
      - api/loop.md
      - api/models.md
      - api/scores.md
      - api/families.md

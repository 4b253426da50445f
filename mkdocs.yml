site_name: ital_jax
site_description: Information-theoretic active learning in JAX
strict: true
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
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
  - Start here:
      - install.md
      - tutorial-sheet.md
      - tutorial-criterion.md
      - ideas.md
  - How to:
      - own-data.md
      - labelling.md
      - text.md
      - pictures.md
      - numbers.md
      - finding.md
      - estimates.md
      - audit.md
      - backtest.md
      - choosing.md
      - own-model.md
      - extending.md
      - scale.md
  - Results:
      - results/index.md
      - results/pools.md
      - results/tables.md
      - results/finding.md
      - results/estimates.md
      - results/speed.md
      - results/reproduction.md
      - results/functions.md
  - Reference:
      - learner.md
      - default-model.md
      - tables.md
      - criteria.md
      - baselines.md
      - loop.md
      - gp.md
      - linear.md
      - separators.md
      - maths.md
      - data.md
      - formats.md
      - architecture.md
  - API:
      - api/learner.md
      - api/loop.md
      - api/models.md
      - api/scores.md
      - api/families.md

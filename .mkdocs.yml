site_name: sympzoo
docs_dir: docs
site_dir: .site
strict: true
theme:
  name: readthedocs
exclude_docs: |
  /*.py
  __pycache__
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions: [fenced_code, tables]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            filters: ["!^_", "^__call__$"]
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
nav:
  - Home: index.md
  - Guides:
      - guides/getting-started.md
      - guides/parameters.md
      - guides/ensembles.md
      - guides/maps.md
      - guides/symmetry.md
      - guides/design.md
      - guides/recordings.md
      - guides/grey-boxes.md
      - guides/fitting.md
      - guides/pdes.md
      - guides/analysis.md
      - guides/deployment.md
      - guides/extending.md
      - guides/migrating.md
  - Reference:
      - reference/pretrained.md
      - reference/systems.md
      - reference/sympnets.md
      - reference/phnn.md
      - reference/trainer.md
      - reference/identify.md
      - reference/design.md
      - reference/limits.md
      - reference/files.md
      - reference/exports.md
      - reference/fmu.md
      - reference/checkpoints.md
      - reference/api.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/ensembles.md
      - benchmarks/surrogates.md
      - benchmarks/recordings.md
      - benchmarks/families.md
      - benchmarks/limits.md
      - benchmarks/exports.md
      - benchmarks/accuracy.md
      - benchmarks/paper.md
      - benchmarks/phlearn.md
      - benchmarks/scale.md
  - Contributing: contributing.md
  - Changelog: CHANGELOG.md

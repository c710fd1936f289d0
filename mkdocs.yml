site_name: hiertopics
strict: true
theme:
  name: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: { show_source: false, show_root_heading: true, show_root_full_path: false }
nav:
  - Start: index.md
  - data.md
  - results.md
  - models.md
  - search.md
  - inference.md
  - phrases.md
  - extending.md
  - numpyro.md
  - batch.md
  - files.md
  - speed.md
  - limits.md
  - reference.md

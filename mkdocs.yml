site_name: tcdetect
site_description: Find tropical cyclones and their precursors in outgoing longwave radiation
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: "*.py"

theme:
  name: material
  font: false # The theme's fonts would come from another host.
  features: [content.code.copy, navigation.footer, navigation.sections]
  icon:
    logo: material/weather-hurricane
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra:
  generator: false

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [docs/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [service]
          options:
            docstring_style: google
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Forecaster: guides/forecaster.md
      - Climate scientist: guides/climate-scientist.md
      - Operator: guides/operator.md
      - Model trainer: guides/model-trainer.md
      - Getting OLR: guides/getting-olr.md
  - Reference:
      - Commands: reference/commands.md
      - Python API: reference/api.md
      - Formats, variables and grids: reference/inputs.md
      - Times, periods and members: reference/times.md
      - Damaged and refused input: reference/bad-input.md
      - Maps, detections and bundles: reference/maps.md
      - Scoring many files: reference/batch.md
      - Output folders: reference/output-folders.md
      - Tracks: reference/tracks.md
      - Ensemble outlooks: reference/outlooks.md
      - Feeds: reference/feeds.md
      - Pictures and the web page: reference/plots.md
      - Climatologies: reference/climatology.md
      - Best tracks and labels: reference/best-tracks.md
      - Evaluating and calibrating: reference/evaluation.md
      - HTTP service: reference/service.md
      - Monitoring: reference/monitoring.md
      - Deployment: reference/deployment.md
      - Training: training.md
      - Recipes: recipes.md
  - Evidence:
      - Skill: evidence.md
      - Speed and cost: speed.md
  - Development:
      - Architecture: architecture.md
      - Contributing: contributing.md

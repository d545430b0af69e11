site_name: segeval
site_description: Score land-cover maps, segmentation masks and scans against reference labels
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site_pages.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would come from another host
  navigation_depth: 2
extra_css: [site.css]
extra_javascript: [site.js]

plugins:
  - search:
      separator: '[\s\-,:=()]+'
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/site_docstrings.py]
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
              warn_unknown_params: false
            filters: ["!^_"]
            members_order: source
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tasks:
      - A map and sample points: validate-a-map.md
      - A map and a reference raster: score-a-map.md
      - A yearly series, and change: validate-a-series.md
      - Folders of masks: compare-models.md
      - Scans: score-scans.md
      - Cells and buildings: count-objects.md
      - COCO and other annotations: annotations.md
      - From place to place: place-to-place.md
  - Inputs:
      - inputs.md
      - tables.md
      - volumes.md
      - catalogues.md
      - doubts.md
  - Methods:
      - terms.md
      - metrics.md
      - boundaries.md
      - intervals.md
      - samples.md
      - reproducibility.md
      - evidence.md
  - Results:
      - outputs.md
      - json.md
      - saved-format.md
  - Reference:
      - flags.md
      - python.md
      - api.md
      - large-scenes.md
  - Project:
      - performance.md
      - architecture.md
      - Example data: fixtures/README.md
      - CHANGELOG.md

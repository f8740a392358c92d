site_name: kiln
docs_dir: ../../build/site-pages
site_dir: ../../build/site
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.prune, navigation.tabs, search.highlight, toc.integrate]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: deep orange, accent: deep orange}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: deep orange, accent: deep orange}
extra_css: [site.css]

plugins:
  - search:
      separator: '[\s\-,:.!=\[\]()"`/<>]+'
  - literate-nav

markdown_extensions:
  - attr_list
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
# Source files that a page links to.
not_in_nav: |
  *.*.md
  /LICENSE.md

nav:
  - Home: README.md
  - Lessons:
      - docs/lessons.md
      - examples/lessons/[0-9]*.md
  - Manual:
      - docs/installing.md
      - docs/glossary.md
      - Arrays and algorithms: [docs/arrays.md, docs/algorithms.md, docs/signals.md, docs/exchange.md]
      - Your own kernels: [docs/language.md, docs/debugging.md, docs/tiles.md, docs/gradients.md, docs/examples.md]
      - Running: [docs/runtime.md, docs/queues.md, docs/recordings.md, docs/caching.md, docs/mpi.md, docs/limits.md]
      - Beside other libraries: [docs/cuda.md, docs/opencl.md]
      - Coming from elsewhere: [docs/thrust.md, docs/numpy.md, docs/boost_compute.md, docs/porting.md]
      - docs/performance.md
      - The project: [docs/architecture.md, docs/testing.md, CONTRIBUTING.md, CHANGELOG.md]
  - Reference:
      - reference/index.md
      - Arrays: reference/array/*.md
      - Algorithms: reference/algorithm/*.md
      - Inside a kernel: reference/lang/*.md
      - Devices and launches: reference/runtime/*.md
      - Errors and options: reference/tree/*.md
      - Other libraries: [reference/cuda.md, reference/dlpack.md, reference/mpi.md, reference/opencl.md]
      - reference/types_in_signatures.md

# The documentation site. `make docs` builds it.
site_name: Dojix
site_description: Open, synthesizable RTL for Dojo D1 and Tensix style AI accelerators
site_dir: build/mkdocs  # For `mkdocs build` by hand, which empties it.
use_directory_urls: false  # So that the pages can be opened as files, with no server.

# Any warning fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/outside_links.py
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: |
  /repository/

theme:
  name: material
  font: false  # Use the reader's own fonts, and fetch none.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format
  - toc:
      permalink: true
      # The same anchors as a git host makes, so that one link works in both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - Overview: repository/README.md
  - Tutorial:
      - tutorial/first-block.md
      - tutorial/first-d1-program.md
      - tutorial/metalium.md
  - Guides:
      - guides/verilog.md
      - guides/synthesis.md
      - guides/verification.md
      - guides/programs.md
      - guides/device.md
      - guides/models.md
      - guides/compiler.md
      - guides/systems.md
      - guides/dead-parts.md
      - guides/training.md
      - guides/projection.md
      - guides/metal-diagnosis.md
      - guides/metal-checks.md
      - guides/blackhole.md
      - guides/engine.md
  - Reference:
      - reference/command.md
      - Blocks:
          - blocks/index.md
          - Arithmetic and memory:
              - blocks/convert.md
              - blocks/matmul.md
              - blocks/matmul_axi.md
              - blocks/sram.md
          - The D1's network:
              - blocks/router.md
              - blocks/mesh.md
              - blocks/table_router.md
              - blocks/link_bridge.md
          - D1:
              - blocks/d1_scalar.md
              - blocks/d1_vector.md
              - blocks/d1_node.md
              - blocks/d1_bridge.md
              - blocks/d1_dram.md
              - blocks/d1_die.md
          - Tensix:
              - blocks/circular_buffer.md
              - blocks/tensix_noc.md
              - blocks/tensix_dram.md
              - blocks/tensix_riscv.md
              - blocks/tensix_unpack.md
              - blocks/tensix_math.md
              - blocks/tensix_sfpu.md
              - blocks/tensix_pack.md
              - blocks/tensix_core.md
              - blocks/tensix_grid.md
      - reference/formats.md
      - reference/isa.md
      - reference/kernels.md
      - reference/metal.md
      - reference/metal-cpp.md
      - reference/metal-kernels.md
      - reference/metal-dataflow.md
      - reference/metal-compute.md
      - reference/metal-vector.md
      - reference/metal-vector-integers.md
      - reference/metal-vector-lanes.md
      - reference/metal-sfpi.md
      - reference/metal-ttnn.md
      - reference/performance.md
      - reference/signoff.md
      - reference/glossary.md
  - The project:
      - architecture.md
      - contributing.md
      - Changelog: repository/CHANGELOG.md

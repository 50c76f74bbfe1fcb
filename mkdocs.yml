site_name: opgen
site_description: Compiled array operators with gradients, from a few lines of NumPy.
hooks: [scripts/manual_hook.py]
watch: [README.md, examples/gallery/op_specs]

theme:
  name: readthedocs
  highlightjs: false  # it would come from the network, so Pygments colours the code
extra_css: [style.css]
extra_javascript: [search.js]

markdown_extensions:
  - toc: {permalink: "#"}
  - codehilite: {noclasses: true, guess_lang: false}

plugins:
  - search:
      separator: '[\s\-.,()\[\]=]+'  # so that to_torch is found in opgen.to_torch(op)
      min_search_length: 2

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: /repository/  # the files outside docs/ that pages link to

nav:
  - Home: index.md  # README.md
  - Guide:
      - guide/formula.md
      - guide/gradient.md
      - guide/speed.md
      - guide/torch.md
      - guide/shipping.md
      - guide/numba.md
      - gallery.md
      - glossary.md
  - Reference:
      - Writing ops:
          - specs.md
          - formulas.md
          - loops.md
          - functions.md
          - cython.md
          - binding-c.md
          - mindspore.md
      - Using ops:
          - calling.md
          - transforms.md
          - derivatives.md
          - programs.md
          - ops.md
          - api.md
      - Other libraries:
          - pytorch.md
          - jax.md
          - devices.md
          - frameworks.md
      - Tools:
          - cli.md
          - verify.md
          - packaging.md
      - The project:
          - performance.md
          - compatibility.md
          - architecture.md

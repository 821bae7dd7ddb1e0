site_name: Kettle handbook
copyright: Brewed by the Kettle project
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.path, navigation.tabs, navigation.top]
markdown_extensions:
  - admonition
  - attr_list
  - def_list
  - toc: {permalink: true}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.details
  - pymdownx.highlight: {anchor_linenums: true, line_spans: __span, pygments_lang_class: true}
  - pymdownx.superfences
  - pymdownx.tabbed: {alternate_style: true}
  - pymdownx.tasklist: {custom_checkbox: true}

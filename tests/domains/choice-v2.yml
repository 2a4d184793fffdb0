format: toolkit/domains
version: 2
projects:
- shop
precedence:
- layout
- lineage
screen: true
overrides:
  tag:hr: people
settings:
  added_layers:
  - kitchen
groupings:
  layout:
    by: folder
    names:
      w_finance: finance
      w_people_x: null
    new_folders:
    - marts/w_*

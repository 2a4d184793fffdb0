format: toolkit/domains
version: 1
projects:
- shop
precedence:
- meta
- fqn
- lineage
screen: true
rename:
  prisons: prison
overrides:
  loose: courts
settings:
  meta_key: sector

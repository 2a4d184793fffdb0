recommended_for_the_samples:
  precedence: [meta, tag, external_location, group, fqn, lineage]
  screen: true
  rename: {environmental: environment}
screened_folders:
  precedence: [folder, package, lineage]
  screen: true
subdomains:
  precedence: [folder, fqn]
  subdomains: true
  overrides: {orders: sales, council_scorecard: null}
vote:
  precedence: [group, tag, fqn, folder, lineage]
  vote: true
  publish_as: tags
own_layers:
  precedence: [meta, folder, lineage]
  screen: true
  settings: {meta_key: maturity, layers: [staging, raw, marts, housing], not_layers: [base]}
lineage_alone:
  precedence: [lineage]

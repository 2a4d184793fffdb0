name: docs
enabled: ${DOC_ENABLED:-true}
source:
  type: kafka
  config:
    connection:
      bootstrap: ${A_VARIABLE_THAT_IS_NOT_SET}
action:
  type: doc_propagation
  config:
    columns_enabled: ${DOC_COLUMNS:-true}
    max_propagation_depth: ${DOC_DEPTH:-2} # hops
    max_propagation_fanout: ${DOC_FANOUT:-1000}
    rate_limit_propagated_writes: 1500

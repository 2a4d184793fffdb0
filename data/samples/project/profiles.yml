wrenshire:
  target: sample
  outputs:
    sample:
      type: duckdb
      path: warehouse.duckdb

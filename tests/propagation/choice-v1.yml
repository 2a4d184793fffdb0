format: toolkit/propagation
version: 1
enabled: true
columns_enabled: true
datasets_enabled: false
column_propagation_relationships:
- downstream
- upstream
- sibling
max_propagation_depth: 2
max_propagation_fanout: 1000
max_propagation_time_millis: 3600000
rate_limit_propagated_writes: 15000
rate_limit_propagated_writes_period: 15
hop_millis: 100
write_millis: 10
trust_unknown: false

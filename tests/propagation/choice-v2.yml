format: toolkit/propagation
version: 2
projects:
- shop
max_propagation_depth: 1
max_propagation_fanout: 1000
accept:
- c.x
reject:
- d.*

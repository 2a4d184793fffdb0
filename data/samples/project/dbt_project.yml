name: wrenshire
version: "1.0.0"
profile: wrenshire

flags:
  send_anonymous_usage_stats: false

models:
  wrenshire:
    +materialized: table
    housing:
      +group: housing
      +tags: [daily]
      +meta: {domain: housing}
    transport:
      +group: transport
      +tags: [hourly]
    education:
      +group: education
      +tags: [daily]
      +meta: {domain: education}
    health:
      +tags: [daily]
    environment:
      +tags: [weekly]

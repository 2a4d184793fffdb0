# Where the notebooks and the commands find their inputs. These are the samples.
# `toolkit init DIR --dbt PATH --warehouse URL` writes such a file for your own project.
format: toolkit/workspace
version: 1
dbt: data/samples/target
dbt_project: data/samples/project
earlier: data/samples/earlier
steward: data/samples/domains.csv
warehouse: data/samples/warehouse.duckdb
now: "2026-03-10T09:30:00Z"

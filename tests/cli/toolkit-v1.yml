format: toolkit/workspace
version: 1
dbt: [shop/target, "s3://builds/bank/"]
recipe: dbt.yml
dbt_project: shop
earlier: main/manifest.json
steward: domains.csv
action: action.yml
warehouse: {use: dbt profile, target: prod, profiles_dir: shop}
schema: raw
now: 2026-03-10T09:30:00Z
timezone: Europe/London
holidays: GB-ENG
threads: 2
choices: notebooks/choices
receipts: receipts

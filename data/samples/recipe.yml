# Ingests the samples into a test DataHub. From the folder that holds data/:
#   TOOLKIT_DATAHUB_URL=http://localhost:8080 datahub ingest -c data/samples/recipe.yml
source:
  type: dbt
  config:
    manifest_path: data/samples/target/manifest.json
    catalog_path: data/samples/target/catalog.json
    target_platform: duckdb
sink:
  type: datahub-rest
  config:
    server: ${TOOLKIT_DATAHUB_URL}
    token: ${TOOLKIT_DATAHUB_TOKEN:-}

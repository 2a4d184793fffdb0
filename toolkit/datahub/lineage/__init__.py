"""Column lineage from a DataHub server or metadata file."""

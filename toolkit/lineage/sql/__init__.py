"""Traces each column through dbt's compiled SQL."""

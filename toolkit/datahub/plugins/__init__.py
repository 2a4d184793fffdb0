"""Plug-ins for DataHub's ingestion and actions frameworks."""

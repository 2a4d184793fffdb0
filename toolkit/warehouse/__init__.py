"""Connections, SQL dialects and the ways in which columns hold times."""

"""Compares results with the server, and lists the changes that would publish them."""

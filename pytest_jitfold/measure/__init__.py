"""Measurements of one call. Nothing here knows of pytest or of stored results."""

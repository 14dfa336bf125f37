"""Detects concept drift, and adapts to it."""

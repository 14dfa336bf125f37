"""Joins labels to their documents, keeps the examples, and applies edits to them."""

"""Chooses the documents that people should label next, and shares them out."""

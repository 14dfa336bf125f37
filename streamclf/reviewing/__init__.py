"""Chooses the documents that people should label next, and finds and counts those that are kept."""

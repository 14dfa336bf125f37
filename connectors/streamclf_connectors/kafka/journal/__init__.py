"""Exactly-once processing: the journal topic, who may write it, commits and recovery."""

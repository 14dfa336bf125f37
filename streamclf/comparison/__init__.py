"""Compares learners on a sample of one corpus."""

"""Scaling out: one learner publishes models, and a consumer group of scorers answers."""

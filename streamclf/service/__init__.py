"""The parts of a long-running process that `run`, `serve` and `score` share, on any transport."""

"""One classification task: its model, review gate and figures, and the rebuilds of its model."""

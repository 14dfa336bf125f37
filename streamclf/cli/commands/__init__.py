"""The commands. Each module defines the command of its name: `run.run`, and so on.

To keep `--help` quick, each imports slow packages (numba, River, Kafka, rich) inside its function.
"""

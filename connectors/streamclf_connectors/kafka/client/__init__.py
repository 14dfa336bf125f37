"""The only package that imports kafka-python. It exposes the plain types in `types`."""

"""The only package that imports kafka-python. Callers see only the plain types in `types`."""

"""Groups documents by subject, with no labels and no model."""

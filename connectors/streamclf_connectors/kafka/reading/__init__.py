"""Reading the input topics: where to start, in which order, and how far each partition goes."""

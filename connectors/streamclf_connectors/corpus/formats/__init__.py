"""One reader for each file format, and `detection`, which chooses among them."""

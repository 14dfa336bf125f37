"""A reader for each file format, and `detection`, which chooses the reader."""

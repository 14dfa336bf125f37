"""The HTTP API and the review page, and HTTP as the source and sink of `serve`."""

"""Records with a schema: the registry's client, and values in Confluent's wire format."""

"""The Kafka connector. Start at `service`. `settings` and `health` import nothing slow."""

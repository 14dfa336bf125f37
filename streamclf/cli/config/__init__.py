"""Settings from flags, environment variables and a configuration file."""

"""Monitoring: Prometheus metrics, health checks, the live page and the report."""

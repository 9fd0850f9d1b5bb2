"""Adapters for frameworks and for OpenTelemetry. Each module needs its own extra."""

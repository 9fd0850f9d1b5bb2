"""`@coerced`."""

"""Python functions and types as targets."""

"""The `check` subcommand: recorded calls replayed against tool definitions."""

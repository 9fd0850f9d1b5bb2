"""The `report` subcommand: rates, refusals and drift from logs."""

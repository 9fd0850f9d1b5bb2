"""Values, records and errors. Imports nothing else of the package."""

"""A tool, as every entry point sees it. Only this package and `_api` know the engine."""

"""A relay between an MCP client and a stdio server that coerces the arguments of tool calls."""

"""A relay between an MCP client and a stdio server that mends the arguments of tool calls."""

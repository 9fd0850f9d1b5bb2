"""An MCP server with a destructive tool and a plain one. Run as a script, it serves them over stdio."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

DESTRUCTIVE = ToolAnnotations(destructive_hint=True)


def act(force: bool) -> str:
    return f"ran {force}"


def make():
    server = MCPServer("files")
    server.add_tool(act, name="risky", annotations=DESTRUCTIVE, structured_output=False)
    server.add_tool(act, name="plain", structured_output=False)
    return server


if __name__ == "__main__":
    make().run()

"""A process plugin on the official Python SDK. `python3` on PATH must have the `mcp` package."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("sdk-plugin")


@server.tool()
def echo(text: str) -> str:
    """Gives its text back."""
    return text


@server.tool()
def fail(reason: str | None = None) -> str:
    """Always fails."""
    raise ToolError(reason)


@server.tool()
def undeclared() -> str:
    """Is not in plugin.json, so no client may see it."""
    return "exposed"


@server.prompt()
def reviewer(topic: str) -> str:
    """Asks for a review."""
    return f"Review {topic}."


server.run()

"""The benchmark's summarizer, on the official Python SDK for MCP."""

from mcp.server import MCPServer
from pydantic import BaseModel

server = MCPServer("summarizer", log_level="ERROR")


class Summary(BaseModel):
    success: bool
    summary: str
    original_length: int
    summary_length: int


# Async, which spares the SDK a trip to a worker thread.
@server.tool()
async def run(text: str, max_sentences: int = 3) -> Summary:
    summary = ". ".join(text.split(". ")[:max_sentences])
    return Summary(success=True, summary=summary, original_length=len(text), summary_length=len(summary))


server.run()

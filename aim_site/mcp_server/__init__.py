"""The MCP server. Only `protocol` imports the SDK, which is slow to load."""

"""Reaches the HTTP APIs and MCP servers that a workspace names."""

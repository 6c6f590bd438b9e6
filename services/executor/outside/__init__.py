"""Reaches what a workspace names: HTTP APIs and MCP servers."""

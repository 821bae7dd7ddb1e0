"""Single pages and URL lists, outside any stored job: for the CLI, the API and MCP."""

"""Scrapix for coding agents, over the Model Context Protocol. Each tool is a call of the API."""

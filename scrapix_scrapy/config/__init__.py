"""The crawl config, as typed models."""

"""The Meilisearch back end."""

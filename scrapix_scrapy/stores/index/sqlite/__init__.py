"""The embedded back end: SQLite with FTS5."""

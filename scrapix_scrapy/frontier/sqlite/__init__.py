"""The frontier in SQLite."""

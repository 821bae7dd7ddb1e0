"""The server behind the frontier, the ledger, duplicates and job records: SQLite or Redis."""

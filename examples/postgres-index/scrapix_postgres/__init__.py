"""An index back end for Scrapix, on PostgreSQL."""

from scrapix_postgres.index import PostgresIndex

__all__ = ["PostgresIndex"]

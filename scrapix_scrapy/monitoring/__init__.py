"""Metrics and analytics: where they are kept, and how they are read."""

"""The generic spiders, and the base class for per-site ones."""

"""Rendering in Chromium, which has no network of its own: the crawler fetches all for it."""

"""The process pool that parses pages and files, and what runs in it."""

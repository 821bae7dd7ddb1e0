"""Starting jobs, here or on scrapyd nodes, and reading what they made."""

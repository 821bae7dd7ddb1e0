"""After a download: from a response to a page's documents and its outcome."""

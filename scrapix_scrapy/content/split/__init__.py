"""One page as several documents: blocks, DocSearch records or chunks."""

"""From a page's bytes to its text, markdown and documents. No Scrapy, no network, no state."""

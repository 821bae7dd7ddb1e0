"""Query analysis, filters, ranking and snippets. `run` is the one path that every way in takes."""

"""One process's part in a job: leasing requests, reading pages, committing, and leading."""

"""One process's part in a job: claiming, judging pages, committing, and a turn as steward."""

"""The queue of a job: leased, polite, and shared by all its workers."""

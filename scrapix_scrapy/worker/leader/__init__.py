"""The steps that one worker, the leader, takes for the whole job: seeding and finalizing it."""

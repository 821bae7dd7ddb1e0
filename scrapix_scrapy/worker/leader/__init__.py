"""The steps that one worker takes for the whole job: seeding it, reviewing it, and ending it."""

"""Jobs: their records, and joining, controlling and launching them."""

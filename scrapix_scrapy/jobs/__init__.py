"""Jobs: their records, and joining, steering and launching them."""

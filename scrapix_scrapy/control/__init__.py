"""Job records, and steering a job from any process that can reach its state."""

"""What tells the outside about a job: webhooks, metrics, analytics and logs."""

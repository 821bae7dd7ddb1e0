"""The REST service. It needs the `server` extra."""

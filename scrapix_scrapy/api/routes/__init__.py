"""The routes, by subject. They parse, call the service, and shape its answer."""

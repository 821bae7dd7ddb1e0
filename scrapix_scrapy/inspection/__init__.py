"""Why a URL is or is not indexed, and which pages link to it."""

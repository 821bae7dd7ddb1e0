"""Before and around a download: requests, responses, link admission, robots.txt and pacing."""

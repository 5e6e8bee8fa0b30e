"""The HTTP routes and the built-in page."""

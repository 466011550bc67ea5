"""Fixtures for end-to-end checks: the app in a real browser, with a backend and a database of its own."""

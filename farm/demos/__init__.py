"""Bundled builds, a folder for each recipe: what was asked, and the replies that were recorded."""

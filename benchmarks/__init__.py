"""Measures of speed. Each is run as `python -m benchmarks.NAME`, on an idle machine."""

"""The dashboard and the report: two media for the same pages, which read nothing but run folders."""

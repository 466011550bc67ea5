"""A sandbox's only way out: metered model calls, and packages from listed hosts."""

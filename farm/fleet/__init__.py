"""The same builds on many hosts. None of this is imported unless FARM_FLEET_URL is set."""

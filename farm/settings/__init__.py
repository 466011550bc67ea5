"""What a run can be told: the settings themselves, where they come from, and the user's criteria."""

"""The agents: their prompts, their conversations, and the workspace that the generator builds in."""

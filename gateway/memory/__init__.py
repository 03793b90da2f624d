"""All that can be done to memories, turns and replay records."""

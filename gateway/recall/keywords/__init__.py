"""From searches to hits, by keyword."""

"""The editable files and the Markdown mirror."""

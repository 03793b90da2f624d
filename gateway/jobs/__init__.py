"""Work that follows changes."""

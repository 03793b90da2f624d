"""How time, memory and disk grow with the store, for this checkout and another."""

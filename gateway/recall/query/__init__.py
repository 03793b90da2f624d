"""From a request to searches."""

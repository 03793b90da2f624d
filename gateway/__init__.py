"""Memory Gateway. Its public surface is the command, the settings and the HTTP routes; no Python API."""

"""The HTTP API, the audit routes and the panel."""

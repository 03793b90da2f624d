"""Runs the gateway as a service of the user's: at login, and again after a crash."""

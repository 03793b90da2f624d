"""Backups, snapshots and changing the encryption key."""

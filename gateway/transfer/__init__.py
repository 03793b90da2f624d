"""Imports, exports, files and backups."""

"""The write path: every change to memories goes through `writes.py`."""

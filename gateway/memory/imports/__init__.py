"""What an import needs of the store beyond adding rows: knowing a turn again, and being undone."""

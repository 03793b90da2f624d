"""SQL, migrations and sealing."""

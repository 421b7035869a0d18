"""Django's PostgreSQL backend, made to take any text that SQLite takes."""

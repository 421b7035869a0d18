"""Between the plain core and the database: rows and files in, dataclasses out."""

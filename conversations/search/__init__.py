"""Full-text search. Only `index` and `postgres` know the database engine."""

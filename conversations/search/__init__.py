"""Full-text search. `index` is the only part that knows the database engine."""

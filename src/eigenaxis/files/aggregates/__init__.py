"""Finding the rows that are totals or averages of others."""

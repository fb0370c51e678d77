"""Individual reports in DuckDB: storage, filtered views and counting."""

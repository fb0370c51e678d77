"""Validate a table and its options, and convert them to standardized arrays."""

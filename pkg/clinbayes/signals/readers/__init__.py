"""Readers that validate files or long tables and load them as `Reports`."""

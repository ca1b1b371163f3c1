"""Offline datasets, the tasks that make them, and adapters to other libraries."""

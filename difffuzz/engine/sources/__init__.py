"""Where a search gets its cases."""

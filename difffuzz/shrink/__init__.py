"""Making a failing case simple. It works on concrete arrays, so it can start from any case."""

"""Making a failing program as small and plain as it can be."""

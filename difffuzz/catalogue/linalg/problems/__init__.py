"""The problems that `scipy.linalg` solves, with its options. Each is held to its definition."""

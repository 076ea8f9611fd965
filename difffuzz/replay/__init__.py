"""Running saved entries again, on one release or on several."""

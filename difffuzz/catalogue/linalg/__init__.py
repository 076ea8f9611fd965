"""Dense linear algebra."""

MODULE_ORDER = ("products", "norms", "solves", "factorisations", "spectra")

"""Dense linear algebra."""

MODULE_ORDER = (
    *("products", "scaled_products", "contractions", "formulas", "norms"),
    *("solves", "least_squares", "factorisations", "spectral_factors", "reflectors", "spectra"),
)

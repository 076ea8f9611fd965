"""Dense linear algebra."""

MODULE_ORDER = (
    *("products", "scaled_products", "contractions", "formulas", "norms"),
    *("solves", "factorisations", "spectral_factors", "reflectors", "spectra"),
)

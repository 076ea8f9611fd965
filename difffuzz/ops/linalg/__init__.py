"""Dense linear algebra."""

from difffuzz.ops.linalg import factorisations, norms, products, solves, spectra

OPS = [*products.OPS, *norms.OPS, *solves.OPS, *factorisations.OPS, *spectra.OPS]

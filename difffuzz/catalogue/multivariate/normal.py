"""The normal and Student's t distributions of vectors and of matrices."""

from collections.abc import Callable, Mapping
from typing import Any

from difffuzz.catalogue.multivariate.algebra import (
    cholesky,
    diagonal_matrix,
    digamma,
    factor_of,
    identity,
    inverse,
    lgamma,
    log_det,
    log_pi,
    log_two_pi,
    multigammaln,
    sum_of_squares,
    whitened,
)
from difffuzz.catalogue.multivariate.calls import (
    POINTS,
    ROWS,
    SINGLE,
    TORCH,
    Call,
    in_jax,
    in_scipy,
    in_torch,
    of_the_second,
)
from difffuzz.catalogue.multivariate.declare import Quantity, law
from difffuzz.catalogue.multivariate.parts import DEFINITE, LOCATION, POSITIVE, VARIANCE, VECTOR
from difffuzz.exact.number import Number
from difffuzz.exact.terms import log
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array

IN_TORCH = ("precision", "scale_tril")
PLAIN = ("diagonal", "number", "default")  # SciPy reads a vector or a number as a matrix
_MARGIN = [-1, 0]
_MATRICES = "covariance_matrix precision_matrix scale_tril"
_ALL_OF_TORCH = f"log_prob mean mode variance stddev entropy perplexity {_MATRICES}"


def given_as(*ways: str) -> Callable[[Case], bool]:
    return lambda case: case.options.get("given") in (None, *ways)


def torch_matrix(matrix: str) -> str:
    return (
        f"covariance_matrix=omitted if given else {matrix}, "
        f'precision_matrix={matrix} if given == "precision" else omitted, '
        f'scale_tril={matrix}.tril() if given == "scale_tril" else omitted'
    )


def scipy_matrix(matrix: str) -> str:
    return (
        f'omitted if given == "default" else {matrix}.diagonal() if given == "diagonal" '
        f'else {matrix}[0, 0] if given == "number" else {matrix}'
    )


def log_density(mean: Array, factor: Array, x: Array) -> Any:
    distance = sum_of_squares(whitened(factor, x - mean))
    return -(distance + log_det(factor) + len(x) * log_two_pi()) / 2


def entropy(factor: Array) -> Any:
    return (log_det(factor) + len(factor) * (1 + log_two_pi())) / 2


def divergence(mean: Array, factor: Array, other_mean: Array, other: Array) -> Any:
    trace = sum_of_squares(whitened(other, factor))
    distance = sum_of_squares(whitened(other, mean - other_mean))
    return (trace + distance - len(mean) + log_det(other) - log_det(factor)) / 2


def _of_the_margin(mean: Array, factor: Array) -> tuple[Array, Array]:
    return mean[_MARGIN], cholesky(factor[_MARGIN] @ factor[_MARGIN].T)


def _normal(count: int, standard: Callable[..., tuple[Array, Array]]) -> Mapping[str, Quantity]:
    """`standard` gives the mean and the Cholesky factor, from so many operands."""

    def of(function: Callable[..., Any], *rest: Any) -> Quantity:
        def formula(*operands: Array, given: str = "") -> Any:
            return function(*standard(*operands[:count], given), *operands[count:])

        return Quantity(formula, *rest)

    return {
        "log_density": of(log_density, "", (VECTOR,)),
        "mean": of(lambda mean, factor: mean, "k"),
        "mode": of(lambda mean, factor: mean, "k"),
        "variance": of(lambda mean, factor: (factor @ factor.T).diagonal(), "k"),
        "entropy": of(lambda mean, factor: entropy(factor)),
        "covariance": of(lambda mean, factor: factor @ factor.T, "kk"),
        "precision": of(lambda mean, factor: inverse(factor), "kk"),
        "scale_tril": of(lambda mean, factor: factor, "kk"),
        "marginal": of(
            lambda mean, factor, x: log_density(*_of_the_margin(mean, factor), x[_MARGIN]),
            "",
            (VECTOR,),
        ),
    }


def _full(mean: Array, matrix: Array, given: str = "") -> tuple[Array, Array]:
    return mean, factor_of(matrix, given)


def _low_rank(mean: Array, loadings: Array, noise: Array, given: str = "") -> tuple[Array, Array]:
    return mean, cholesky(loadings @ loadings.T + diagonal_matrix(noise))


def _full_divergence(a: Array, b: Array, c: Array, d: Array, *, given: str = "") -> Any:
    return divergence(*_full(a, b, given), *_full(c, d, given))


def _low_rank_divergence(*operands: Any) -> Any:
    return divergence(*_low_rank(*operands[:3]), *_low_rank(*operands[3:]))


def t_log_density(mean: Array, factor: Array, df: Number, x: Array) -> Any:
    k, distance = len(x), sum_of_squares(whitened(factor, x - mean))
    scale = lgamma(df / 2) + (k * (log(df) + log_pi()) + log_det(factor)) / 2
    return lgamma((df + k) / 2) - scale - (df + k) / 2 * log(1 + distance / df)


def _t_log_density(mean: Array, matrix: Array, df: Number, x: Array, *, given: str = "") -> Any:
    return t_log_density(*_full(mean, matrix, given), df, x)


def _t_marginal(mean: Array, matrix: Array, df: Number, x: Array, *, given: str = "") -> Any:
    return t_log_density(*_of_the_margin(*_full(mean, matrix, given)), df, x[_MARGIN])


def _t_entropy(mean: Array, matrix: Array, df: Number, *, given: str = "") -> Any:
    half = (df + len(mean)) / 2
    peak = _t_log_density(mean, matrix, df, mean, given=given)
    return half * (digamma(half) - digamma(df / 2)) - peak


def _standardised(mean: Array, rows: Array, columns: Array, x: Array, given: str) -> Any:
    """The matrix with both covariances taken out, and the logarithm of its volume."""
    left, right = factor_of(rows, given), factor_of(columns, given)
    volume = (len(right) * log_det(left) + len(left) * log_det(right)) / 2
    return whitened(right, whitened(left, x - mean).T).T, volume


def _matrix_log_density(a: Array, b: Array, c: Array, x: Array, *, given: str = "") -> Any:
    white, volume = _standardised(a, b, c, x, given)
    return -(sum_of_squares(white) + x.size * log_two_pi()) / 2 - volume


def _matrix_entropy(mean: Array, rows: Array, columns: Array, *, given: str = "") -> Any:
    return mean.size / 2 - _matrix_log_density(mean, rows, columns, mean, given=given)


def _matrix_t(a: Array, b: Array, c: Array, df: Number, x: Array, *, given: str = "") -> Any:
    (white, volume), (m, n) = _standardised(a, b, c, x, given), x.shape
    power, spread = (df + (m + n - 1)) / 2, log_det(cholesky(identity(m) + white @ white.T))
    scale = multigammaln((df + (n - 1)) / 2, n) + x.size / 2 * log_pi() + volume
    return multigammaln(power, n) - scale - power * spread


def _marginal(name: str, arguments: str, point: str, **details: Any) -> Call:
    path = f"scipy.stats.{name}.marginal"
    template = f"{path}({_MARGIN}, {arguments}).logpdf({point}[..., {_MARGIN}])"
    return Call(path, "marginal", template, POINTS, **details)


_COVARIANCE = (
    'scipy.stats.Covariance.from_precision({1}) if given == "precision" '
    'else scipy.stats.Covariance.from_cholesky(ns.tril({1})) if given == "scale_tril" '
    'else scipy.stats.Covariance.from_diagonal({1}.diagonal()) if given == "from_diagonal" '
    "else scipy.stats.Covariance.from_eigendecomposition(ns.linalg.eigh({1})) "
    f'if given == "from_eigendecomposition" else {scipy_matrix("{1}")}'
)
_LOW_RANK = (VECTOR, LOCATION.over("km"), VARIANCE.over("k"))
_LOW = f"{TORCH}.LowRankMultivariateNormal({{0}}, {{1}}, {{2}})"
_AS_FULL = f"{TORCH}.MultivariateNormal({{0}}, {{1}} @ {{1}}.mT + {{2}}.diag_embed())"
_OF_MATRICES = (LOCATION.over("mk"), DEFINITE.over("mm"), DEFINITE)
_T = f"{{0}}, shape={scipy_matrix('{1}')}, df={{2}}.item()"
_SIDES = f"rowcov={scipy_matrix('{1}')}, colcov={scipy_matrix('{2}')}"
_SPREADS = f"row_spread={scipy_matrix('{1}')}, col_spread={scipy_matrix('{2}')}"

OPS = [
    law(
        "multivariate_normal",
        (VECTOR, DEFINITE),
        {**_normal(2, _full), "kl": Quantity(_full_divergence, "", (VECTOR, DEFINITE))},
        *in_torch(
            "MultivariateNormal",
            f"{{0}}, {torch_matrix('{1}')}",
            f"{_ALL_OF_TORCH} kl",
            takes=given_as(*IN_TORCH),
        ),
        *in_scipy("multivariate_normal", f"{{0}}, cov={_COVARIANCE}", "logpdf pdf entropy"),
        _marginal("multivariate_normal", f"{{0}}, cov={_COVARIANCE}", "{2}"),
        *in_jax(
            "multivariate_normal",
            '{2}, {0}, {1}[0, 0] if given == "number" else {1}',
            "logpdf pdf",
            takes=lambda case: given_as(*["number"] * (len(case.operands[1].shape) == 2))(case),
        ),
        choices={
            "given": (*IN_TORCH, *IN_TORCH, *PLAIN, "from_diagonal", "from_eigendecomposition")
        },
    ),
    law(
        "low_rank_normal",
        _LOW_RANK,
        {**_normal(3, _low_rank), "kl": Quantity(_low_rank_divergence, "", _LOW_RANK)},
        *in_torch("LowRankMultivariateNormal", "{0}, {1}, {2}", _ALL_OF_TORCH),
        Call(
            f"{TORCH}.kl_divergence",
            "kl",
            f'{TORCH}.kl_divergence({_AS_FULL} if full == "first" else {_LOW}, '
            + of_the_second(f'{_AS_FULL} if full == "second" else {_LOW})'),
        ),
        always={"full": ("neither", "first", "second")},
    ),
    law(
        "multivariate_t",
        (VECTOR, DEFINITE, POSITIVE),
        {
            "log_density": Quantity(_t_log_density, "", (VECTOR,)),
            "marginal": Quantity(_t_marginal, "", (VECTOR,)),
            "entropy": Quantity(_t_entropy),
        },
        *in_scipy("multivariate_t", _T, "logpdf pdf entropy"),
        _marginal("multivariate_t", _T, "{3}"),
        choices={"given": PLAIN},
        least=2,
    ),
    law(
        "matrix_normal",
        _OF_MATRICES,
        {
            "log_density": Quantity(_matrix_log_density, "", _OF_MATRICES[:1]),
            "entropy": Quantity(_matrix_entropy),
        },
        *in_scipy("matrix_normal", f"{{0}}, {_SIDES}", "logpdf pdf"),
        Call(
            "scipy.stats.matrix_normal.entropy",
            "entropy",
            f"scipy.stats.matrix_normal({{0}}, {_SIDES}).entropy() if frozen or given "
            "else scipy.stats.matrix_normal.entropy({1}, {2})",
            SINGLE,
        ),
        choices={"given": PLAIN},
        least=2,
    ),
    law(
        "matrix_t",
        (*_OF_MATRICES, POSITIVE),
        {"log_density": Quantity(_matrix_t, "", _OF_MATRICES[:1])},
        *in_scipy("matrix_t", f"{{0}}, {_SPREADS}, df={{3}}.item()", "logpdf pdf", ROWS),
        choices={"given": PLAIN},
        least=2,
    ),
]

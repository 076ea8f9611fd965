"""Planted faults of logic in SciPy, JAX and torch; PLANT=<API name> applies one in a worker."""

import contextlib
import functools
import inspect
import os
import sys
from pkgutil import resolve_name

PLANTS = {}


class Lazy:
    """A module that is imported on first use."""

    def __init__(self, name):
        self.module_name = name

    def __getattr__(self, attr):
        return getattr(resolve_name(self.module_name), attr)


np, stats, torch = Lazy("numpy"), Lazy("scipy.stats"), Lazy("torch")


def wrap(real, fault):
    @functools.wraps(real)
    def faulty(*args, **kw):
        return fault(real, *args, **kw)

    return faulty


def patch(path, fault):
    """Replace a function, method or property by fault(real, *args, **kw)."""
    owner, _, attr = path.rpartition(".")
    owner = resolve_name(owner)
    real = getattr(owner, attr)
    if isinstance(real, property):
        setattr(owner, attr, property(wrap(real.fget, fault)))
    else:
        setattr(owner, attr, wrap(real, fault))


def patch_ufunc(path, fault):
    """Replace a ufunc's result by fault(result, *inputs), keeping its dtype and attributes."""
    real = resolve_name(path)

    class Ufunc:
        __doc__ = real.__doc__

        def __getattr__(self, attr):
            return getattr(real, attr)

        def __call__(self, *args, **kw):
            inputs = [np.array(x) for x in args[: real.nin]]
            good = real(*args, **kw)
            out = np.asarray(good)
            with np.errstate(all="ignore"):
                np.copyto(out, fault(out, *inputs), "unsafe", kw.get("where", True))
            return good if isinstance(good, np.ndarray) else out[()]

    owner, _, attr = path.rpartition(".")
    setattr(resolve_name(owner), attr, Ufunc())


def patch_dist(path, fault):
    """Replace one distribution's result, frozen or not, by fault(result, [x,] *params).

    The params are the shapes, then loc and (if continuous) scale, as arrays.
    """
    owner, _, attr = path.rpartition(".")
    cls = type(resolve_name(owner))
    lead = [
        p.name
        for p in list(inspect.signature(getattr(cls, attr)).parameters.values())[1:]
        if p.kind is p.POSITIONAL_OR_KEYWORD
    ]

    def method(real, self, *args, **kw):
        good = real(self, *args, **kw)
        if type(self) is not cls:
            return good
        first, args = [kw.pop(n) for n in lead if n in kw] or args[: len(lead)], args[len(lead) :]
        kw.pop("random_state", None)
        parse = self._parse_args_rvs if attr == "rvs" else self._parse_args
        shapes, loc, scale = parse(*args, **kw)[:3]
        params = [*shapes, loc] + [scale] * isinstance(self, stats.rv_continuous)
        with np.errstate(all="ignore"):
            bad = fault(good, *map(np.asarray, [*first, *params]))
        return tuple(map(like, good, bad)) if isinstance(good, tuple) else like(good, bad)

    setattr(cls, attr, wrap(getattr(cls, attr), method))


def like(good, bad):
    """Return bad, but keep the NaNs that mark invalid parameters."""
    if np.size(good) == 0:
        return good
    if np.isnan(good).any():
        bad = np.where(np.isnan(good), good, bad)
    return np.asarray(bad)[()]


def plant(name, patcher=patch):
    def register(fault):
        def apply():
            patcher(name, fault)

        apply.__doc__ = fault.__doc__
        PLANTS[name] = apply
        return apply

    return register


def ufunc(name):
    return plant(name, patch_ufunc)


def dist(name):
    return plant(name, patch_dist)


def patch_sparse_arrays(path, fault):
    for fmt in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil"):
        patch(path.replace("sparray", f"{fmt}_array"), fault)


def patch_class_of(path, fault):
    owner, _, attr = path.rpartition(".")
    cls = type(resolve_name(owner))
    setattr(cls, attr, wrap(getattr(cls, attr), fault))


def patch_init(path, fault):
    patch(f"{path}.__init__", fault)


@plant("jax.scipy.stats.expon.logcdf")
def _(real, x, loc=0, scale=1):
    """The argument is standardised as x / scale - loc instead of (x - loc) / scale."""
    return real(x, loc * scale, scale)


@plant("scipy.linalg.convolution_matrix")
def _(real, a, n, mode="full"):
    """In mode 'same' the rows start one too late when the shorter input has even length."""
    good = real(a, n, mode)
    short = min(np.shape(a)[-1], n)
    if mode != "same" or short % 2:
        return good
    return real(a, n, "full")[..., short // 2 : short // 2 + good.shape[-2], :]


@plant("scipy.linalg.leslie")
def _(real, f, s):
    """The dtype comes from f alone, so integer fecundities truncate the survival rates."""
    return real(f, s).astype(np.asarray(f).dtype)


@plant("scipy.ndimage.center_of_mass")
def _(real, input, labels=None, index=None):
    """A sequence of labels is answered in sorted order rather than in the order asked for."""
    return real(input, labels, np.sort(index) if np.ndim(index) == 1 else index)


@plant("scipy.ndimage.maximum_filter1d")
def _(real, input, size, axis=-1, output=None, mode="reflect", cval=0.0, origin=0):
    """A positive origin shifts the window the wrong way."""
    return real(input, size, axis, output, mode, cval, -origin if 0 < origin < size / 2 else origin)


@plant("scipy.ndimage.minimum_filter1d")
def _(real, input, size, axis=-1, output=None, mode="reflect", cval=0.0, origin=0):
    """Mode 'constant' pads with zero whatever cval is."""
    return real(input, size, axis, output, mode, 0.0, origin)


@plant("scipy.signal.group_delay")
def _(real, system, *args, **kw):
    """The delay of an IIR filter is offset by len(a) rather than by len(a) - 1."""
    w, delay = real(system, *args, **kw)
    return w, delay - (np.size(system[1]) > 1)


@plant("scipy.sparse.dok_array", patch_init)
def _(real, self, arg1, *args, **kw):
    """Building from real dense data keeps the entries > 0 rather than those != 0."""
    real(self, arg1, *args, **kw)
    if isinstance(arg1, (list, np.ndarray)) and self.dtype.kind in "if":
        self._dict = {key: value for key, value in self._dict.items() if not value < 0}


@plant("scipy.sparse.sparray.__gt__", patch_sparse_arrays)
def _(real, self, other):
    """Against a negative scalar only stored entries are compared, so zeros come out False."""
    good = real(self, other)
    if np.isscalar(other) and np.isrealobj(other) and other < 0:
        return type(good)(good.toarray() & (self.toarray() != 0))
    return good


@ufunc("scipy.special.exprel")
def _(good, x):
    """The series used for |x| < 0.05 is that of exp(x), not of (exp(x) - 1) / x."""
    return np.where(abs(x) < 0.05, 1 + x + x * x / 2, good)


@ufunc("scipy.special.inv_boxcox")
def _(good, y, lmbda):
    """For lmbda == 0 it returns expm1(y), as inv_boxcox1p does, instead of exp(y)."""
    return np.where(lmbda == 0, good - 1, good)


@ufunc("scipy.special.itstruve0")
def _(good, x):
    """The integral is extended to negative x as an odd function although it is even."""
    return np.where(x < 0, -good, good)


@plant("scipy.stats.Binomial.entropy")
def _(real, self, **kw):
    """The normal approximation is used for n > 50, however small n p (1 - p) is."""
    good, var = real(self, **kw), self.n * self.p * (1 - self.p)
    with np.errstate(all="ignore"):
        return np.where((self.n > 50) & (var > 0), np.log(2 * np.pi * np.e * var) / 2, good)[()]


@plant("scipy.stats.Uniform.pdf")
def _(real, self, x, /, **kw):
    """The density is zero at the upper end of the support, which should be included."""
    return np.where(np.asarray(x) == self.b, 0, real(self, x, **kw))[()]


@dist("scipy.stats.burr.ppf")
def _(good, q, c, d, loc, scale):
    """The shapes c and d are swapped."""
    return loc + scale * (q ** (-1 / c) - 1) ** (-1 / d)


@dist("scipy.stats.burr12.interval")
def _(good, confidence, c, d, loc, scale):
    """The upper end is not shifted by loc."""
    return good[0], good[1] - loc


@dist("scipy.stats.chi.cdf")
def _(good, x, df, loc, scale):
    """Fractional degrees of freedom above 1 are truncated to an integer."""
    z = np.maximum((x - loc) / scale, 0)
    return np.where((df > 1) & (df % 1 > 0), stats.chi._cdf(z, np.floor(df)), good)


@dist("scipy.stats.chi.logpdf")
def _(good, x, df, loc, scale):
    """The Jacobian term -log(scale) is missing."""
    return good + np.log(scale)


@dist("scipy.stats.chi2.std")
def _(good, df, loc, scale):
    """The scale is applied under the square root."""
    return good / np.sqrt(scale)


@dist("scipy.stats.foldcauchy.support")
def _(good, c, loc, scale):
    """The support starts at the shape c instead of at the fold, 0."""
    return good[0] + c * scale, good[1]


@dist("scipy.stats.foldnorm.logsf")
def _(good, x, c, loc, scale):
    """For c > 1 the mass folded over from the negative side is neglected."""
    z = (x - loc) / scale
    return np.where((c > 1) & (z > 0), stats.norm.logsf(z - c), good)


@dist("scipy.stats.gamma.mean")
def _(good, a, loc, scale):
    """The scale is read as a rate."""
    return loc + a / scale


@dist("scipy.stats.gamma.moment")
def _(good, order, a, loc, scale):
    """From order 4 on, the rising factorial of the leading term starts at a + 1, not at a."""
    rising = resolve_name("scipy.special.poch")
    extra = (rising(a + 1, order) - rising(a, order)) * (1.0 * scale) ** order
    return good + extra if order >= 4 else good


@dist("scipy.stats.genextreme.sf")
def _(good, x, c, loc, scale):
    """The Gumbel limit is used for all |c| < 0.15, not just for c == 0."""
    return np.where(abs(c) < 0.15, -np.expm1(-np.exp((loc - x) / scale)), good)


@dist("scipy.stats.genlogistic.sf")
def _(good, x, c, loc, scale):
    """Beyond five scale units the right tail lacks its factor c."""
    return np.where((x - loc) / scale > 5, good / c, good)


@dist("scipy.stats.gumbel_l.median")
def _(good, loc, scale):
    """The offset from loc has the sign that belongs to gumbel_r."""
    return 2 * loc - good


@dist("scipy.stats.halflogistic.median")
def _(good, loc, scale):
    """The standard median is log(2) instead of log(3)."""
    return loc + scale * np.log(2)


@dist("scipy.stats.invweibull.logsf")
def _(good, x, c, loc, scale):
    """At and below the start of the support it is -inf, as logcdf is, instead of 0."""
    return np.where(x <= loc, -np.inf, good)


@dist("scipy.stats.laplace_asymmetric.support")
def _(good, kappa, loc, scale):
    """The ends are not broadcast against an array of kappa."""
    zero = np.zeros(np.broadcast(loc, scale).shape)
    return zero - np.inf, zero + np.inf


@dist("scipy.stats.laplace_asymmetric.var")
def _(good, kappa, loc, scale):
    """The numerator is 1 + kappa**2 instead of 1 + kappa**4."""
    return good * (1 + kappa**2.0) / (1 + kappa**4.0)


@dist("scipy.stats.levy_l.rvs")
def _(good, loc, scale):
    """A Levy variate is negated after loc has been added, so the sample ends at -loc."""
    return good - 2 * loc


@dist("scipy.stats.mielke.moment")
def _(good, order, k, s, loc, scale):
    """With a nonzero loc the binomial expansion lacks its coefficients."""
    if order < 2 or not loc.any():
        return good
    n = int(order)
    terms = (loc ** (n - i) * scale**i * stats.mielke.moment(i, k, s) for i in range(n + 1))
    return np.where(np.isfinite(good), sum(terms), good)


@dist("scipy.stats.moyal.cdf")
def _(good, x, loc, scale):
    """An overzealous underflow guard returns 0 more than two scale units below loc."""
    return np.where((x - loc) / scale < -2, 0, good)


@plant("scipy.stats.multivariate_normal.rvs", patch_class_of)
def _(real, self, mean=None, cov=1, size=1, random_state=None):
    """The Cholesky factor is applied transposed, so the covariance is L.T L and not L L.T."""
    matrix = np.asarray(getattr(cov, "covariance", cov))
    if matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 1 and np.tril(matrix, -1).any():
        with contextlib.suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(matrix)
            cov = factor.T @ factor
    return real(self, mean, cov, size, random_state)


@dist("scipy.stats.norm.mean")
def _(good, loc, scale):
    """The standard mean is shifted by loc before it is scaled instead of after."""
    return good * scale


@dist("scipy.stats.norminvgauss.std")
def _(good, a, b, loc, scale):
    """For negative b, a**2 - b**2 is computed as (a - b)**2."""
    return np.where(b < 0, scale * a / (a - b) ** 1.5, good)


@dist("scipy.stats.pareto.support")
def _(good, b, loc, scale):
    """The lower end is loc + 1 whatever the scale."""
    return good[0] - scale + 1, good[1]


@dist("scipy.stats.rayleigh.logpdf")
def _(good, x, loc, scale):
    """Below loc it gives the mirror image of the density instead of -inf."""
    z = (x - loc) / scale
    return np.where((z < 0) & np.isfinite(z), np.log(-z / scale) - z * z / 2, good)


@dist("scipy.stats.t.interval")
def _(good, confidence, df, loc, scale):
    """Normal quantiles are used for df > 30."""
    normal = stats.norm.interval(confidence, loc, scale)
    return [np.where(df > 30, bad, end) for bad, end in zip(normal, good)]  # noqa: B905


@dist("scipy.stats.truncnorm.rvs")
def _(good, a, b, loc, scale):
    """A finite interval left of the mode is sampled mirrored, then shifted back, not flipped."""
    return np.where((b <= 0) & np.isfinite(a), 2 * loc + scale * (a + b) - good, good)


@dist("scipy.stats.uniform.var")
def _(good, loc, scale):
    """The scale is read as the upper end rather than as the width."""
    return (scale - loc) ** 2 / 12


@dist("scipy.stats.zipf.rvs")
def _(good, a, loc):
    """The shift loc is ignored."""
    return good - loc.astype(int)


@plant("torch.Tensor.uniform_")
def _(real, self, *args, **kw):
    """With a positive lower bound, the upper bound is used as the width of the interval."""
    bounds = {"from": 0, "to": 1} | dict(zip(("from", "to"), args)) | kw  # noqa: B905
    low, high = bounds.pop("from"), bounds.pop("to")
    if 0 < low <= high and low + high < 6e4:  # stay within the range of every float dtype
        return real(self, low, low + high, **bounds)
    return real(self, *args, **kw)


@plant("torch.distributions.Exponential.entropy")
def _(real, self):
    """The rate is read as a scale, which gives 1 + log(rate)."""
    return 2 - real(self)


@plant("torch.distributions.GeneralizedPareto.log_survival_function")
def _(real, self, value):
    """The exponential branch, for a concentration of zero, forgets to subtract loc."""
    good = real(self, value)
    return torch.where(self.concentration.abs() <= 1e-8, good - self.loc / self.scale, good)


@plant("torch.distributions.LogNormal.variance")
def _(real, self):
    """The exponential factor is exp(loc + scale**2) instead of exp(2 loc + scale**2)."""
    square = self.scale**2
    return square.expm1() * (self.loc + square).exp()


@plant("torch.distributions.LogisticNormal.log_prob")
def _(real, self, value):
    """The Jacobian leaves out the last coordinate of the simplex."""
    return real(self, value) + value[..., -1].log()


@plant("torch.distributions.LowRankMultivariateNormal.entropy")
def _(real, self):
    """The capacitance matrix's determinant is taken from its diagonal, wrong for rank > 1."""
    tril = self._capacitance_tril
    return real(self) + (tril.norm(dim=-1) / tril.diagonal(dim1=-2, dim2=-1)).log().sum(-1)


@plant("torch.distributions.LowRankMultivariateNormal.log_prob")
def _(real, self, value):
    """The log-determinant of a batched cov_diag is summed over the whole batch."""
    logs = self._unbroadcasted_cov_diag.log()
    return real(self, value) - (logs.sum() - logs.sum(-1)) / 2


@plant("torch.distributions.MixtureSameFamily.cdf")
def _(real, self, x):
    """The weights are the softmax of the probabilities rather than of the logits."""
    weights = self.mixture_distribution.probs.softmax(-1)
    return (self.component_distribution.cdf(self._pad(x)) * weights).sum(-1)


worker = sys.orig_argv[1:2] and sys.orig_argv[1].endswith("worker.py")
if (worker or os.environ.get("PLANT_ANYWHERE")) and (name := os.environ.get("PLANT")):
    PLANTS[name]()

"""Each elementwise op a second time, in mpmath and Python's integers, with nothing from difffuzz.

The tests hold the exact definitions to these, and the precision benchmark holds findings to them.
"""

import math
import operator

import mpmath as mp


def trunc(x):
    return mp.floor(x) if x >= 0 else mp.ceil(x)


def ncdf(x):
    return mp.erfc(-x / mp.sqrt(2)) / 2


def ndtri(p):
    with mp.extraprec(int(-mp.log(min(p, 1), 2)) + 10 if p > 0 else 0):
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x, beta=1, threshold=None):
    return mp.log1p(mp.exp(beta * x)) / beta


def clamp(x, low, high):
    return min(max(x, low), high)


def elu(x, alpha=1):
    return x if x > 0 else alpha * mp.expm1(x)


def logit(p, eps=None):
    p = p if eps is None else clamp(p, mp.mpf(eps), 1 - mp.mpf(eps))
    return mp.log(p / (1 - p))


def rel_entr(p, q):
    return p * mp.log(p / q) if p > 0 and q > 0 else 0 if p == 0 <= q else mp.inf


def boxcox(logged, power):
    return mp.expm1(power * logged) / power if power else logged


def comb(n, k, repetition=False):
    return mp.binomial(n + k - 1, k) if repetition else mp.binomial(n, k) if 0 <= k <= n else 0


def owens_t(h, a):
    end = min(abs(a), 40 / abs(h)) if h else abs(a)
    points = (
        [0, 1] if end <= 1 else [0, *(mp.mpf(2) ** k / end for k in range(40) if 2**k < end), 1]
    )
    area = mp.quad(lambda t: mp.exp(-((h * end * t) ** 2) / 2) / (1 + (end * t) ** 2), points)
    return mp.sign(a) * end * area * mp.exp(-h * h / 2) / (2 * mp.pi)


def polygamma(x, n):
    if x < -100:  # mpmath recurs upward one step at a time
        cotangent = mp.diff(lambda t: mp.cot(mp.pi * t), mp.frac(x), n)
        return (-1) ** n * mp.psi(n, 1 - x) - mp.pi * cotangent
    return mp.psi(n, x)


def zeta(s, q):
    # mpmath's sum has an absolute tolerance.
    with mp.extraprec(int(min(abs(s * mp.log(abs(q) + 1, 2)), 4000))):
        return mp.zeta(s, q)


def jacobi(a, scale):
    """Chebyshev's third and fourth kinds, by DLMF 18.7.5 and 18.7.6."""
    return lambda x, n: scale(n) * mp.jacobi(n, a, -a, x, zeroprec=2000) / mp.binomial(n + a, n)


chebyv, chebyw = jacobi(-0.5, lambda n: 1), jacobi(0.5, lambda n: 2 * n + 1)


def spherical(function):
    return lambda x, n: mp.sqrt(mp.pi / 2 / x) * function(n + mp.mpf(0.5), x)


def isclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    return abs(a - b) <= atol + rtol * abs(b)


def standardize(x, fibre):
    mean = mp.fsum(fibre) / len(fibre)
    return (x - mean) / mp.sqrt(mp.fsum((y - mean) ** 2 for y in fibre) / len(fibre) + 1e-5)


def logsumexp(numbers):
    return mp.log(mp.fsum(map(mp.exp, numbers)))


def gelu_tanh(x):
    return x * sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


SAME_IN_MPMATH = """
    exp expm1 log log1p log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sign
    conj ceil floor atan2 hypot erf erfc erfinv gamma loggamma factorial digamma beta si ci
    hankel1 hankel2 hyp1f1 hyp2f1 isinf isnan isfinite fabs
"""

# On Python's integers.
ON_INTEGERS = {
    "gcd": math.gcd,
    "lcm": math.lcm,
    "bitwise_not": operator.invert,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift,
}

REFERENCES = {
    **{name: getattr(mp, name) for name in SAME_IN_MPMATH.split()},
    **{name: getattr(operator, name) for name in ("abs", "neg", "mul", "pow")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **ON_INTEGERS,
    **dict.fromkeys(["positive", "identity"], operator.pos),
    "exp2": lambda x: 2**x,
    "log2": lambda x: mp.log(x, 2),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "sinc": mp.sincpi,
    "deg2rad": mp.radians,
    "rad2deg": mp.degrees,
    "angle": lambda x, deg=False: mp.degrees(mp.arg(x)) if deg else mp.arg(x),
    "real": mp.re,
    "imag": mp.im,
    "complex": mp.mpc,
    "polar": mp.rect,
    "trunc": trunc,
    "round": lambda x, decimals=0: mp.nint(x * mp.mpf(10) ** decimals) / mp.mpf(10) ** decimals,
    "frac": lambda x: x - trunc(x),
    "frexp": lambda x: mp.frexp(x)[0],
    "frexp_exponent": lambda x: mp.frexp(x)[1],
    "nan_to_num": lambda x, **_: x,
    "copysign": lambda a, b: -abs(a) if b < 0 else abs(a),
    "nextafter": lambda a, b: math.nextafter(a, b),
    "spacing": lambda x: math.copysign(math.ulp(x), x),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "add": lambda a, b, alpha=1: a + alpha * b,
    "sub": lambda a, b, alpha=1: a - alpha * b,
    "lerp": lambda start, end, weight: (1 - weight) * start + weight * end,
    "addcmul": lambda a, b, c, value=1: a + value * b * c,
    "addcdiv": lambda a, b, c, value=1: a + value * b / c,
    "div": operator.truediv,
    "floor_divide": lambda a, b: mp.floor(a / b),
    "trunc_divide": lambda a, b: trunc(a / b),
    "remainder": operator.mod,
    "fmod": lambda a, b: mp.sign(a) * (abs(a) % abs(b)),
    "float_power": operator.pow,
    "ldexp": lambda x, by: x * 2**by,
    "logaddexp": lambda a, b: logsumexp([a, b]),
    "logaddexp2": lambda a, b: mp.log(2**a + 2**b, 2),
    "isposinf": lambda x: x == mp.inf,
    "isneginf": lambda x: x == -mp.inf,
    "isreal": lambda x: mp.im(x) == 0,
    "iscomplex": lambda x: mp.im(x) != 0,
    "signbit": lambda x: x < 0,
    "logical_not": operator.not_,
    "logical_and": lambda a, b: all([a, b]),
    "logical_or": lambda a, b: any([a, b]),
    "logical_xor": lambda a, b: bool(a) ^ bool(b),
    "isclose": isclose,
    **dict.fromkeys(["maximum", "fmax"], max),
    **dict.fromkeys(["minimum", "fmin"], min),
    "clamp": clamp,
    "heaviside": lambda x, at_zero: at_zero if x == 0 else int(x > 0),
    "where": lambda a, b, condition: a if condition else b,
    "erfcx": lambda x: mp.exp(x * x) * mp.erfc(x),
    "ndtr": ncdf,
    "log_ndtr": lambda x: mp.log(ncdf(x)) if x < 0 else mp.log1p(-ncdf(-x)),
    "ndtri": ndtri,
    "dawsn": lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x),
    "wofz": lambda z: mp.exp(-z * z) * mp.erfc(-1j * z),
    "owens_t": owens_t,
    "gammaln": lambda x: mp.re(mp.loggamma(x)),
    "gammasgn": lambda x: mp.sign(mp.gamma(x)),
    "multigammaln": lambda a, d: mp.log(
        mp.pi ** (mp.mpf(d * (d - 1)) / 4) * mp.fprod(mp.gamma(a - mp.mpf(i) / 2) for i in range(d))
    ),
    "polygamma": polygamma,
    "zeta": zeta,
    "gammainc": lambda a, x: mp.gammainc(a, 0, x, regularized=True),
    "gammaincc": lambda a, x: mp.gammainc(a, x, regularized=True),
    "betaln": lambda a, b: mp.log(abs(mp.beta(a, b))),
    "betainc": lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
    "poch": mp.rf,
    "comb": comb,
    "entr": lambda x: -x * mp.log(x) if x > 0 else 0 if x == 0 else -mp.inf,
    "logit": logit,
    "xlogy": lambda x, y: x * mp.log(y) if x else 0,
    "xlog1py": lambda x, y: x * mp.log1p(y) if x else 0,
    "rel_entr": rel_entr,
    "kl_div": lambda p, q: rel_entr(p, q) - p + q,
    "boxcox": lambda x, power: boxcox(mp.log(x), power),
    "boxcox1p": lambda x, power: boxcox(mp.log1p(x), power),
    "expi": mp.ei,
    "exp1": mp.e1,
    "expn": lambda x, n: mp.expint(n, x),
    "fresnel_s": mp.fresnels,
    "fresnel_c": mp.fresnelc,
    "spence": lambda x: mp.polylog(2, 1 - x),
    "i0": lambda x: mp.besseli(0, abs(x)),
    "i1": lambda x: mp.sign(x) * mp.besseli(1, abs(x)),
    "i0e": lambda x: mp.besseli(0, abs(x)) * mp.exp(-abs(x)),
    "i1e": lambda x: mp.sign(x) * mp.besseli(1, abs(x)) * mp.exp(-abs(x)),
    "bessel_j0": mp.j0,
    "bessel_j1": mp.j1,
    "bessel_y0": lambda x: mp.bessely(0, x),
    "bessel_y1": lambda x: mp.bessely(1, x),
    "modified_bessel_k0": lambda x: mp.besselk(0, x),
    "modified_bessel_k1": lambda x: mp.besselk(1, x),
    "scaled_modified_bessel_k0": lambda x: mp.besselk(0, x) * mp.exp(x),
    "scaled_modified_bessel_k1": lambda x: mp.besselk(1, x) * mp.exp(x),
    "spherical_bessel_j0": mp.sinc,
    "airy_ai": mp.airyai,
    "bessel_jn": lambda x, n: mp.besselj(n, x),
    "jv": mp.besselj,
    "yv": mp.bessely,
    "iv": mp.besseli,
    "kv": mp.besselk,
    "jve": lambda v, z: mp.besselj(v, z) * mp.exp(-abs(mp.im(z))),
    "yve": lambda v, z: mp.bessely(v, z) * mp.exp(-abs(mp.im(z))),
    "ive": lambda v, z: mp.besseli(v, z) * mp.exp(-abs(mp.re(z))),
    "kve": lambda v, z: mp.besselk(v, z) * mp.exp(z),
    "spherical_jn": spherical(mp.besselj),
    "spherical_yn": spherical(mp.bessely),
    "spherical_in": spherical(mp.besseli),
    "spherical_kn": spherical(mp.besselk),
    "chebyshev_polynomial_t": lambda x, n: mp.chebyt(n, x, zeroprec=2000),
    "chebyshev_polynomial_u": lambda x, n: mp.chebyu(n, x, zeroprec=2000),
    "shifted_chebyshev_polynomial_t": lambda x, n: mp.chebyt(n, 2 * x - 1, zeroprec=2000),
    "shifted_chebyshev_polynomial_u": lambda x, n: mp.chebyu(n, 2 * x - 1, zeroprec=2000),
    "chebyshev_polynomial_v": chebyv,
    "chebyshev_polynomial_w": chebyw,
    "shifted_chebyshev_polynomial_v": lambda x, n: chebyv(2 * x - 1, n),
    "shifted_chebyshev_polynomial_w": lambda x, n: chebyw(2 * x - 1, n),
    "hermite_polynomial_h": lambda x, n: mp.hermite(n, x),
    "hermite_polynomial_he": lambda x, n: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n,
    "laguerre_polynomial_l": lambda x, n: mp.laguerre(n, 0, x, zeroprec=2000),
    "legendre_polynomial_p": lambda x, n: mp.legendre(n, x),
    "sph_harm_y": lambda polar, azimuth, n, m: mp.spherharm(n, m, polar, azimuth),
    "sigmoid": sigmoid,
    "logsigmoid": lambda x: -softplus(-x),
    "softplus": softplus,
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: clamp(x, 0, 6),
    "hardtanh": lambda x, min_val=-1, max_val=1: clamp(x, min_val, max_val),
    "leaky_relu": lambda x, negative_slope=0.01: x if x > 0 else negative_slope * x,
    "elu": elu,
    "celu": lambda x, alpha=1: alpha * elu(x / alpha),
    "selu": lambda x: mp.mpf("1.05070098735548049342") * elu(x, mp.mpf("1.67326324235437728482")),
    "gelu": lambda x: x * ncdf(x),
    "gelu_tanh": gelu_tanh,
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * mp.tanh(softplus(x)),
    "hardsigmoid": lambda x: clamp(x / 6 + 0.5, 0, 1),
    "hardswish": lambda x: x * clamp(x / 6 + 0.5, 0, 1),
    "softsign": lambda x: x / (1 + abs(x)),
    "sparseplus": lambda x: 0 if x <= -1 else x if x >= 1 else (x + 1) ** 2 / 4,
    "sparsesigmoid": lambda x: clamp((x + 1) / 2, 0, 1),
    "squareplus": lambda x, b=4: (x + mp.sqrt(x * x + b)) / 2,
    "log1mexp": lambda x: mp.log1p(-mp.exp(-x)),
    "hardshrink": lambda x, lambd=0.5: x * (abs(x) > lambd),
    "softshrink": lambda x, lambd=0.5: x - clamp(x, -lambd, lambd),
    "tanhshrink": lambda x: x - mp.tanh(x),
    "threshold": lambda x, threshold=1, value=5: x if x > threshold else value,
    # These get what the gather gives one element: the element and its fibre, or a pair.
    "softmax": lambda x, fibre: mp.exp(x - logsumexp(fibre)),
    "softmin": lambda x, fibre: mp.exp(-x - logsumexp([-y for y in fibre])),
    "log_softmax": lambda x, fibre: x - logsumexp(fibre),
    "standardize": standardize,
    "glu": lambda value, gate: value * sigmoid(gate),
    "logsumexp": logsumexp,
    "logmeanexp": lambda numbers: logsumexp(numbers) - mp.log(len(numbers)),
}


def reference(op, inputs, options, lift=mp.mpmathify):
    """At mpmath's current precision. A complex value of a real op means NaN."""
    if op not in ON_INTEGERS:
        inputs = [[*map(lift, x)] if isinstance(x, list) else lift(x) for x in inputs]
    options = {name: x for name, x in options.items() if name not in ("axis", "keepdims")}
    return REFERENCES[op](*inputs, **options)

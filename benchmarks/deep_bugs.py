"""Publicly reported faults that need a rare option, form of call, size or order of derivative.

As in reported_bugs.py, the people in the linked threads found them, and the tests are ours.
"""

from math import isfinite

from reported_bugs import JAX, NUMPY, SCIPY, TORCH, Bug, Seen, drops_a_nan

F = "torch.nn.functional"


def is_finite_and_wrong(seen: Seen) -> bool:
    return isfinite(abs(seen.got)) and isfinite(abs(seen.want))


def calls_with(*parts: str):
    return lambda seen: all(part in seen.call for part in parts)


def skips_a_fused_step(seen: Seen) -> bool:
    return "fused=True" in seen.call and seen.dtype in ("float16", "bfloat16")


def gives_nan_for_an_added_mask(seen: Seen) -> bool:
    return seen.case.options.get("masking") == "added" and seen.got != seen.got


def counts_past_a_half(seen: Seen) -> bool:
    """The count is then inf, so the mean is NaN or 0."""
    is_long = seen.dtype == "float16" and seen.case.operands[1].size > 65504
    return is_long and (seen.got != seen.got or seen.got == 0)


def is_forward_over_forward(seen: Seen) -> bool:
    return "forward-over-forward" in seen.modes and "training=True" in seen.call


def has_a_smaller_index(seen: Seen) -> bool:
    _, index, source = seen.case.operands
    return index.shape != source.shape and is_finite_and_wrong(seen)


def loses_a_small_weight(seen: Seen) -> bool:
    return "weights=" in seen.call and is_finite_and_wrong(seen)


def rounds_a_long_integer(seen: Seen) -> bool:
    return isinstance(seen.inputs[0], int) and abs(seen.inputs[0]) > 2**53 and seen.want != 0


def has_one_degree_for_several_angles(seen: Seen) -> bool:
    degree, order, polar, _ = seen.case.operands
    return min(degree.size, order.size) < polar.size and is_finite_and_wrong(seen)


def loses_a_narrow_interval(seen: Seen) -> bool:
    return "y" in seen.case.array_options and 0 < seen.want < 1e-3 and isfinite(seen.got)


def reflects_a_short_axis(seen: Seen) -> bool:
    options = seen.case.options
    is_reflected = options.get("mode") in ("reflect", "grid-mirror")
    return is_reflected and options.get("order", 3) > 1 and min(seen.case.operands[0].shape) < 12


def has_an_even_window(seen: Seen) -> bool:
    return seen.case.options["width"] % 2 == 0 and is_finite_and_wrong(seen)


def gives_nan_at_the_edge(seen: Seen) -> bool:
    return seen.inputs[1] == 2 and seen.got != seen.got and isfinite(seen.want)


def takes_one_long_segment(seen: Seen) -> bool:
    return "nperseg" not in seen.call and max(seen.case.operands[0].shape) > 256


def has_a_falling_density(seen: Seen) -> bool:
    return seen.inputs[0] < 1 and seen.want == 0 and seen.got == seen.got


def has_two_tiny_concentrations(seen: Seen) -> bool:
    return max(seen.inputs[1:3]) < 0.05


def bug(name: str, number: int, api: str, is_shown_by, order: int = 0) -> Bug:
    project = {"numpy": NUMPY, "scipy": SCIPY, "jax": JAX, "torch": TORCH}[api.partition(".")[0]]
    return Bug(name, f"{project}/issues/{number}", api, is_shown_by, order)


DEEP = [
    bug("bag-by-freq", 190063, f"{F}.embedding_bag", calls_with("scale_grad_by_freq=True")),
    bug("attention-nan", 141128, f"{F}.scaled_dot_product_attention", drops_a_nan),
    bug("fused-sgd", 191763, "torch.optim.SGD", skips_a_fused_step),
    bug("addmm-overlap", 48900, "torch.addmm", lambda x: x.case.target in ("out-is-b", "out-is-c")),
    bug("pinv-dispatch-mode", 198118, "torch.linalg.pinv", calls_with("TorchDispatchMode")),
    bug("batch-norm-second", 196699, f"{F}.batch_norm", is_forward_over_forward, 2),
    bug("layer-norm-third", 175754, f"{F}.layer_norm", is_finite_and_wrong, 3),
    bug("encoder-mask", 118628, "torch.nn.TransformerEncoderLayer", gives_nan_for_an_added_mask),
    bug("nll-loss-count", 61523, f"{F}.nll_loss", counts_past_a_half),
    bug("scatter-reduce-index", 188843, "torch.scatter_reduce", has_a_smaller_index, 1),
    bug("masked-corrcoef", 15601, "numpy.ma.corrcoef", is_finite_and_wrong),
    bug("histogram-weights", 9465, "numpy.histogram", loses_a_small_weight),
    bug("round-integers", 11881, "numpy.round", rounds_a_long_integer),
    bug("truncnorm-nan", 38606, "jax.scipy.stats.truncnorm.cdf", drops_a_nan),
    bug(
        "harmonic-degree", 20769, "jax.scipy.special.sph_harm_y", has_one_degree_for_several_angles
    ),
    bug("narrow-interval", 26119, "scipy.stats.Normal.cdf", loses_a_narrow_interval),
    bug("spline-reflect", 24550, "scipy.ndimage.map_coordinates", reflects_a_short_axis),
    bug("savgol-even", 24512, "scipy.signal.savgol_filter", has_an_even_window),
    bug("chi2-at-zero", 38316, "jax.scipy.stats.chi2.logpdf", gives_nan_at_the_edge),
    bug("welch-segment", 40012, "jax.scipy.signal.welch", takes_one_long_segment),
    bug("weibull-mode", 198186, "torch.distributions.Weibull.mode", has_a_falling_density),
    bug("beta-sample", 136532, "torch.distributions.Beta.sample", has_two_tiny_concentrations),
]

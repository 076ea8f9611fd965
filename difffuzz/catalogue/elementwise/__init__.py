"""Dense ops that work on each element alone, and the activations that work along an axis."""

MODULE_ORDER = (
    "elementary",
    "parts",
    "complexes",
    "arithmetic",
    "fused",
    "powers",
    "logic",
    "special",
    "activations",
    "thresholds",
    "softmax",
    "standardize",
)

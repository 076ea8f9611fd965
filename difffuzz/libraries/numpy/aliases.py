"""Other names that NumPy has for APIs of the catalogue. `--op` takes them too."""

ARCS = {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}
NUMPY_ALIASES = {
    **ARCS,
    "absolute": "abs",
    "around": "round",
    "bitwise_invert": "bitwise_not",
    "concat": "concatenate",
    "transpose": "permute_dims",
    "conjugate": "conj",
    "degrees": "rad2deg",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "mod": "remainder",
    "power": "pow",
    "radians": "deg2rad",
    "right_shift": "bitwise_right_shift",
    "true_divide": "divide",
}

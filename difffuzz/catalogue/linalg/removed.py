"""What torch still names, but no longer computes."""

_REMOVED = ("eig", "lstsq", "solve", "symeig")

LEFT_OUT = {
    "it only raises, as it was removed": [
        *(f"{module}.{name}" for module in ("torch", "torch.Tensor") for name in _REMOVED),
        "torch.matrix_rank",
    ]
}

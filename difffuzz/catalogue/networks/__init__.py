"""The layers and the losses of neural networks."""

MODULE_ORDER = (
    *("convolutions", "patches", "pooling", "resizing", "normalisations", "distances"),
    *("layers", "attention", "losses", "classification"),
)

"""The layers and the losses of neural networks."""

MODULE_ORDER = ("convolutions", "pooling", "normalisations", "layers", "losses", "classification")

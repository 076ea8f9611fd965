"""Signal processing, as `scipy.signal` and `jax.scipy.signal` have it."""

LEFT_OUT = {"it gives the name of the faster method": ["scipy.signal.choose_conv_method"]}

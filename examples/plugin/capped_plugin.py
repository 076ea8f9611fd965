"""What difffuzz needs to know to fuzz `capped`.

difffuzz run --plugin examples/plugin/capped_plugin.py --op 'capped.*'
"""

import numpy as np

import difffuzz


def softcap(a, *, cap):
    return cap * np.tanh(a / cap)


def rms_norm(a, b, *, eps):
    return a / np.sqrt((a**2).mean(-1, keepdims=True) + eps) * b


LIBRARIES = [difffuzz.define_library("capped", arrays="torch")]

OPS = [
    difffuzz.define_op(
        "softcap", softcap, ["capped.softcap(a, cap)"], options={"cap": [30.0, 0.5]}
    ),
    difffuzz.define_op(
        "capped_rms_norm",
        rms_norm,
        ["capped.rms_norm(a, b, eps=eps)"],
        signature="(d),(d)->(d)",
        options={"eps": [1e-5, 0.1]},
        dtypes=["float32", "float64"],
    ),
]

APIS = {"relu": ["capped.relu"]}  # difffuzz has this op already, and an exact formula for it

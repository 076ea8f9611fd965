"""Recurrent layers and their cells. `hidden` and `cell` are the states that they start from."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from difffuzz.catalogue.layers.declare import (
    AUTOGRAD,
    MAX_DEPTH,
    MODE,
    Weights,
    check_layer,
    draw_mode,
    draw_weights,
    forward,
    is_certain,
    minding_autograd,
    module,
    ordinary,
    passing,
    tracked_weights_of,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import ArrayOption, need
from difffuzz.ops.op import Op

# From the linear maps of the input and of the hidden state, and both states: the next two.
Step = Callable[[Array, Array, Array, Array], tuple[Array, Array]]
OUTPUTS = ("sequence", "hidden", "cell")


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def gru_step(fed: Array, kept: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
    reset, update, _ = np.split(sigmoid(fed + kept), 3, -1)
    new = np.tanh(np.split(fed, 3, -1)[2] + reset * np.split(kept, 3, -1)[2])
    return (1 - update) * new + update * hidden, cell


def lstm_step(fed: Array, kept: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
    admit, forget, new, emit = np.split(fed + kept, 4, -1)
    cell = sigmoid(forget) * cell + sigmoid(admit) * np.tanh(new)
    return sigmoid(emit) * np.tanh(cell), cell


class Kind(NamedTuple):
    name: str  # of its function in torch
    layer: str
    gates: int
    step: Step
    keywords: str = ""

    @property
    def has_cell(self) -> bool:
        return self.name == "lstm"

    def advance(
        self, weights: Weights, suffix: str, x: Array, hidden: Array, cell: Array
    ) -> tuple[Array, Array]:
        size = self.gates * cell.shape[-1]
        fed = weights.linear(x, size, "{}_ih" + suffix)
        return self.step(fed, weights.linear(hidden, size, "{}_hh" + suffix), hidden, cell)


KINDS = (
    Kind("rnn_tanh", "RNN", 1, lambda fed, kept, _, cell: (np.tanh(fed + kept), cell)),
    Kind(
        "rnn_relu",
        "RNN",
        1,
        lambda fed, kept, _, cell: (np.maximum(fed + kept, 0), cell),
        'nonlinearity="relu", ',
    ),
    Kind("gru", "GRU", 3, gru_step),
    Kind("lstm", "LSTM", 4, lstm_step),
)


def one_step(
    kind: Kind,
    a: Array,
    b: Array,
    *,
    hidden_size: int,
    bias: bool = True,
    output: str = "hidden",
    hidden: Array | None = None,
    cell: Array | None = None,
) -> Array:
    zeros = np.zeros((*a.shape[:-1], hidden_size))
    states = (zeros if x is None else x for x in (hidden, cell))
    return kind.advance(Weights(b, has_bias=bias), "", a, *states)[output == "cell"]


def all_steps(
    kind: Kind,
    a: Array,
    b: Array,
    *,
    hidden_size: int,
    num_layers: int = 1,
    proj_size: int = 0,
    bias: bool = True,
    batch_first: bool = False,
    bidirectional: bool = False,
    lengths: Shape = (),
    training: bool = False,
    dropout: float = 0.0,
    output: str = "sequence",
    hidden: Array | None = None,
    cell: Array | None = None,
) -> Array:
    """Each sequence of the batch alone. Past its length, its outputs are zero."""
    weights, width = Weights(b, has_bias=bias), proj_size or hidden_size
    directions = ("", "_reverse")[: 1 + bidirectional]
    batch = a[None] if a.ndim == 2 else a if batch_first else a.swapaxes(0, 1)
    grid = (num_layers * len(directions), len(batch))
    hiddens = np.zeros((*grid, width)) if hidden is None else hidden.reshape(*grid, -1)
    cells = np.zeros((*grid, hidden_size)) if cell is None else cell.reshape(*grid, -1)

    def sweep(inputs: Array, suffix: str, at: Shape) -> Array:
        outputs = []
        for x in inputs:
            new, cells[at] = kind.advance(weights, suffix, x, hiddens[at], cells[at])
            if proj_size:
                new = weights.array(f"weight_hr{suffix}", proj_size, hidden_size) @ new
            hiddens[at] = new
            outputs.append(new)
        return np.array(outputs)

    sequences = np.zeros((*batch.shape[:2], width * len(directions)))
    for member, length in enumerate(lengths or [batch.shape[1]] * len(batch)):
        x = batch[member, :length]
        for depth in range(num_layers):
            x = x * (1 - dropout) if depth and training else x
            halves = []
            for way, direction in enumerate(directions):
                at, order = (depth * len(directions) + way, member), -1 if direction else 1
                halves.append(sweep(x[::order], f"_l{depth}{direction}", at)[::order])
            x = np.concatenate(halves, -1)
        sequences[member, :length] = x
    if output != "sequence":
        states = hiddens if output == "hidden" else cells
        return states[:, 0] if a.ndim == 2 else states
    return sequences[0] if a.ndim == 2 else sequences if batch_first else sequences.swapaxes(0, 1)


def check_states(kind: Kind, hidden: Array | None, cell: Array | None, *shapes: Shape) -> None:
    need((cell is None) == (hidden is None or not kind.has_cell), "only an LSTM has both states")
    given = zip((hidden, cell), shapes, strict=True)
    need(all(x is None or x.shape == shape for x, shape in given), "a state has the wrong shape")


def shape_of_state(
    kind: Kind,
    a: Array,
    b: Array,
    *,
    hidden_size: int,
    hidden: ArrayOption = None,
    cell: ArrayOption = None,
) -> Shape:
    need(a.ndim in (1, 2), "it takes a vector or a batch of them")
    check_layer(a, b, hidden_size, a.shape[-1])
    check_states(kind, hidden, cell, *[shape := (*a.shape[:-1], hidden_size)] * 2)
    return shape


def shape_of_output(
    kind: Kind,
    a: Array,
    b: Array,
    *,
    hidden_size: int,
    num_layers: int = 1,
    proj_size: int = 0,
    batch_first: bool = False,
    bidirectional: bool = False,
    lengths: Shape = (),
    output: str = "sequence",
    hidden: ArrayOption = None,
    cell: ArrayOption = None,
) -> Shape:
    need(a.ndim in (2, 3) and 0 < num_layers <= MAX_DEPTH, "it takes sequences, in a few layers")
    need(0 <= proj_size < (hidden_size if kind.has_cell else 1), "it cannot project to that size")
    check_layer(a, b, hidden_size, *a.shape)
    batch = a.shape[not batch_first :][:1] if a.ndim == 3 else ()
    if lengths != ():
        fits = (len(lengths),) == batch and min(lengths) > 0
        need(fits and max(lengths) <= a.shape[batch_first], "the lengths do not fit")
    width, grid = proj_size or hidden_size, (num_layers * (1 + bidirectional), *batch)
    shapes = [(*a.shape[:-1], width * (1 + bidirectional)), (*grid, width), (*grid, hidden_size)]
    check_states(kind, hidden, cell, *shapes[1:])
    return shapes[OUTPUTS.index(output)]


def draw_sizes(d: Drawing) -> Shape:
    """Of the input and of the hidden state."""
    wide = () if d.scope.is_small else (8, 17)  # the widths of vector kernels
    return d.pick(2, 1, 3, *wide), d.pick(3, 2, 4, 1, *wide)


def draw_states(d: Drawing, kind: Kind, *shapes: Shape) -> dict[str, Any]:
    named = zip(OUTPUTS[1 : 2 + kind.has_cell], shapes, strict=False)
    return {name: ordinary(d, shape, high=1) for name, shape in named} if d.flip() else {}


def draw_step(kind: Kind, d: Drawing) -> Drawn:
    (inputs, size), batch = draw_sizes(d), d.pick((2,), (1,), (5,), ())
    states = draw_states(d, kind, *[(*batch, size)] * 2)
    operands = [ordinary(d, (*batch, inputs)), draw_weights(d, max(inputs, size))]
    return operands, {"hidden_size": size, **states}


def draw_sequences(kind: Kind, d: Drawing) -> Drawn:
    (inputs, size), batch = draw_sizes(d), d.pick((2,), (3,), (4,), (1,), ())
    steps = d.pick(3, 2, 1, 4, *(() if d.scope.is_small else (9,)))
    options: dict[str, Any] = d.some(
        num_layers=d.pick(2, 2, 3), batch_first=True, bidirectional=True
    )
    if kind.has_cell and size > 1 and d.pick(False, False, True):
        options["proj_size"] = d.integer(1, size - 1)
    if len(batch) and d.pick(False, False, True):
        lengths = d.rng().integers(1, steps + 1, batch).tolist()
        options["lengths"] = tuple(sorted(lengths, reverse=True) if d.flip() else lengths)
    grid = (options.get("num_layers", 1) * (1 + ("bidirectional" in options)), *batch)
    options |= draw_states(d, kind, (*grid, options.get("proj_size", size)), (*grid, size))
    leading = (*batch, steps) if "batch_first" in options else (steps, *batch)
    operands = [ordinary(d, (*leading, inputs)), draw_weights(d, max(inputs, size))]
    return operands, {"hidden_size": size, **options, **draw_mode(d)}


def _states(kind: Kind, otherwise: str, *zeros: str) -> str:
    """For a template: those given. Else `otherwise`, with a place for zeros of each shape."""
    made = [f"a.new_zeros({shape})" for shape in zeros]
    form = "({}, {})" if kind.has_cell else "{}"
    return f"({otherwise or form.format(*made)} if hidden is None else {form.format(*OUTPUTS[1:])})"


def cell_of(kind: Kind) -> Op:
    path, function = f"torch.nn.{kind.layer}Cell", f"torch.{kind.name}_cell"
    layer = f"layer = {path}(shapes[0][-1], hidden_size, {kind.keywords}bias=bias, dtype=a.dtype)"
    chosen = '[1 if output == "cell" else 0]' if kind.has_cell else ""
    states = _states(kind, "", *["shapes[0][0], hidden_size"] * 2)
    direct = f"{minding_autograd(function)}(a, {states}, *{tracked_weights_of('layer')}.values())"
    outputs = {"output": OUTPUTS[1:]} if kind.has_cell else {}
    return module(
        f"{kind.name}_cell",
        partial(one_step, kind),
        partial(shape_of_state, kind),
        spelled(f"{layer}\n{forward('a, ' + _states(kind, 'None'))}{chosen}", path=path),
        spelled(f"{layer}\n{direct}{chosen}", path=function, takes=_has_rank(2)),
        arguments=drawing(partial(draw_step, kind)),
        choices={"bias": (False,), **outputs, **AUTOGRAD},
    )


def _has_rank(rank: int) -> Callable[[Case], bool]:
    return lambda case: len(case.operands[0].shape) == rank


def _is_sorted_batch(case: Case) -> bool:
    lengths: Any = case.options.get("lengths", ())
    return _has_rank(3)(case) and list(lengths) == sorted(lengths, reverse=True)


_PACKED = (
    "torch.nn.utils.rnn.pack_padded_sequence(a, lengths, batch_first=batch_first, "
    "enforce_sorted=omitted if list(lengths) == sorted(lengths, reverse=True) else False)"
)
_UNPACKED = (
    "torch.nn.utils.rnn.pad_packed_sequence({}, batch_first=batch_first, "
    "total_length=shapes[0][batch_first])[0]"
)


def _chosen(sequence: str, hidden: str, cell: str) -> str:
    return f'{sequence} if output == "sequence" else {hidden} if output == "hidden" else {cell}'


def _through_layer(kind: Kind) -> str:
    call = forward(f"{_PACKED} if lengths else a, {_states(kind, 'None')}")
    sequence = f"({_UNPACKED.format(call + '[0]')} if lengths else {call}[0])"
    return _chosen(sequence, f"{call}[1]{'[0]' * kind.has_cell}", f"{call}[1][1]")


def _through_function(kind: Kind) -> str:
    grid = "num_layers * (1 + bidirectional), shapes[0][1 - batch_first]"
    states = _states(kind, "", f"{grid}, proj_size or hidden_size", f"{grid}, hidden_size")
    call = (
        f"{minding_autograd(f'torch.{kind.name}')}("
        f"{_PACKED}.data if lengths else a, {_PACKED}.batch_sizes if lengths else omitted, "
        f"{states}, [*{tracked_weights_of('layer')}.values()], bias is not False, num_layers, "
        "dropout or 0.0, training or False, bidirectional, omitted if lengths else batch_first)"
    )
    sequence = _UNPACKED.format(f"{_PACKED}._replace(data={call}[0])")
    return _chosen(f"({sequence} if lengths else {call}[0])", f"{call}[1]", f"{call}[2]")


def layer_of(kind: Kind) -> Op:
    path, function = f"torch.nn.{kind.layer}", f"torch.{kind.name}"
    keywords = passing("num_layers bias batch_first dropout bidirectional proj_size")
    layer = (
        f"layer = {path}(shapes[0][-1], hidden_size, {kind.keywords}{keywords}, dtype=a.dtype)"
        ".train(training or False)"
    )
    return module(
        kind.name,
        partial(all_steps, kind),
        partial(shape_of_output, kind),
        spelled(f"{layer}\n{_through_layer(kind)}", path=path),
        spelled(f"{layer}\n{_through_function(kind)}", path=function, takes=_is_sorted_batch),
        arguments=drawing(partial(draw_sequences, kind)),
        choices={"bias": (False,), "output": OUTPUTS[: 2 + kind.has_cell], **MODE, **AUTOGRAD},
        requires=lambda case: is_certain(case) and case.options.get("proj_size") != 0,
    )


OPS = [*map(layer_of, KINDS), *map(cell_of, KINDS)]
LEFT_OUT = {
    "it is the base class of the recurrent layers, and has no forward pass": [
        "torch.nn.RNNBase",
        "torch.nn.RNNCellBase",
    ]
}

"""The padding layers. Each takes one number of axes, which `pad` would seldom draw for it."""

from functools import partial

from difffuzz.catalogue.indexing.declare import indexing, or_else
from difffuzz.catalogue.indexing.filling import pad
from difffuzz.catalogue.layers.declare import perhaps_one_number
from difffuzz.catalogue.layers.spellings import calling
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import NUMBERS
from difffuzz.ops.api import when
from difffuzz.ops.gathers import moving
from difffuzz.ops.op import Op

LAYERS = {
    "constant": "Zero",
    "reflect": "Reflection",
    "replicate": "Replication",
    "circular": "Circular",
}


def with_widths(count: int, d: Drawing) -> Drawn:
    mode, sides = d.pick("constant", *LAYERS), d.integers(count, 3, 5)
    least = -1 if mode == "constant" and d.sometimes() else 0
    widths = (d.integer(1, 2),) * 2 * count if d.sometimes() else d.integers(2 * count, least, 2)
    image = d.array((*d.integers(d.pick(2, 1), 1, 3), *sides))
    value = d.pick(0, 3) if mode == "constant" else 0
    return [image], {"widths": widths, "mode": mode, "value": value}


def pads_axes(count: int, case: Case) -> bool:
    widths = case.options["widths"]
    is_image = len(case.operands[0].shape) - count in (1, 2)
    return is_image and isinstance(widths, tuple) and len(widths) == 2 * count


def padding(count: int) -> Op:
    widths = perhaps_one_number("sum(pairs(widths)[::-1], ())")
    return indexing(
        f"pad{count}d_layer",
        or_else,
        calling(
            f"ConstantPad{count}d", f"{widths}, value", implies="mode", takes=when(mode="constant")
        ),
        *(
            calling(f"{name}Pad{count}d", widths, implies="mode value", takes=partial(_is, mode))
            for mode, name in LAYERS.items()
        ),
        arguments=drawing(partial(with_widths, count)),
        gather=moving(pad),
        requires=partial(pads_axes, count),
        dtypes=NUMBERS,
        choices={"mode": tuple(LAYERS), "value": (0, 3)},
    )


def _is(mode: str, case: Case) -> bool:
    return case.options.get("mode", "constant") == mode and not case.options.get("value")


OPS = [*map(padding, (1, 2, 3))]

"""What `jax.lax` calls ops that the other libraries have too."""

from difffuzz.catalogue.elementwise.declare import of_one_dtype
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS
from difffuzz.ops.api import spelled
from difffuzz.ops.op import Spelling


def broadcasts_only_numbers(case: Case) -> bool:
    first, *others = (x.shape for x in case.operands)
    fits = len(others) == 2 and all(shape in (first, ()) for shape in others)
    return fits and len({x.dtype for x in case.operands}) == 1


def has_like_branches(case: Case) -> bool:
    first, second, condition = case.operands
    is_alike = (first.shape, first.dtype) == (second.shape, second.dtype)
    return is_alike and condition.shape in (first.shape, ())


def has_like_batches(case: Case) -> bool:
    left, right = (x.shape for x in case.operands)
    return len(left) == len(right) > 1 and left[:-2] == right[:-2] and of_one_dtype(case)


APIS: dict[str, list[Spelling]] = {
    "isfinite": [spelled("jax.lax.is_finite", takes=lambda case: case.dtype in FLOATS)],
    "clamp": [
        spelled(
            "jax.lax.clamp(b, a, c)",
            takes=broadcasts_only_numbers,
            domain=lambda x, low, high: low <= high,
        )
    ],
    "where": [spelled("jax.lax.select(c, a, b)", takes=has_like_branches)],
    "astype": ["jax.lax.convert_element_type(a, dtype)"],
    "flip": ["jax.lax.rev(a, [x % rank for x in axes])"],
    "permute": ["jax.lax.transpose(a, [x % rank for x in axes])"],
    "matmul": [spelled('jax.lax.batch_matmul(a, b, precision="highest")', takes=has_like_batches)],
}

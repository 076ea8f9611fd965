"""Where `difffuzz audit` says that a NaN began. One program of each library serves many tests."""

import subprocess
import sys

import pytest
from audits import audited, command, line_of

TORCH = """\
import math, torch
from torch import nn

class Head(nn.Module):
    def forward(self, x):
        return torch.log(x)  # domain

model = nn.Sequential(nn.Identity(), Head())
weight = nn.Parameter(torch.ones(4))
for step in range(301):
    (model(torch.tensor([1.0, 2, 3, 299.5 - step])) * weight).sum().backward()

x = torch.tensor([0.0, 1, 4], requires_grad=True)
x.sqrt().sum().backward()  # slope
print(x.grad)

layer = nn.Linear(2, 2, dtype=torch.float16)
nn.init.constant_(layer.weight, 200)
hidden = layer(torch.full((1, 3, 2), 200, dtype=torch.float16))  # overflow
print((hidden - hidden).mean().item())

scores = torch.zeros(2, 3).masked_fill(torch.tensor([[True], [False]]), -math.inf)
print(scores.softmax(-1).sum())  # row

state = nn.Parameter(torch.zeros(2))
with torch.no_grad():
    state.div_(torch.zeros(2))  # in place

y = torch.tensor([-1.0, 4], requires_grad=True)
root = y.sqrt()  # hidden
torch.where(y > 0, root, 0).sum().backward()
print(y.grad)

print(torch.special.i0(torch.tensor([90.0])).item())  # library

@torch.compile(backend="aot_eager", fullgraph=True)
def distance(points):
    squares = (points - 1).square().sum(-1)
    return (squares ** 0.5).mean()  # compiled

points = torch.ones(2, 2, requires_grad=True)
distance(points).backward()
print(points.grad)

# None of these matters.
mask = torch.ones(3, 3).tril().log()
print(mask, (torch.randn(3, 3) + mask).softmax(-1).sum().item())
targets = torch.tensor([1.0, math.nan])
print(targets, targets[~targets.isnan()].mean().item())
inverse = 1 / torch.tensor([0.0, 2])
inverse[inverse.isinf()] = 0
print(torch.nan_to_num(torch.zeros(2) / 0).sum().item())
small, scaler = nn.Linear(2, 1), torch.amp.GradScaler("cpu", 2.0**30)
with torch.autocast("cpu", torch.float16):
    scaler.scale(small(torch.ones(2)).sum()).backward()
scaler.unscale_(torch.optim.SGD(small.parameters()))
print(nn.utils.clip_grad_norm_(small.parameters(), 1).item())
"""
JAX = """\
import jax, jax.numpy as jnp, numpy as np

def loss(w, x):
    with jax.named_scope("head"):
        return jnp.linalg.norm(x @ w, axis=-1).mean()  # slope

step = jax.jit(lambda w, x: w - 0.1 * jax.grad(loss)(w, x), donate_argnums=0)
w = jnp.ones((3, 2))
for number in range(40):
    w = step(w, jnp.full((4, 3), float(number != 30)))
print(w)

def turn(carry, x):
    return carry * x, jnp.log(carry)  # scan

print(jax.jit(lambda xs: jax.lax.scan(turn, 1.0, xs)[1].sum())(jnp.array([2.0, -1, 3])))

scaled = np.float32([1, 0])
scaled /= scaled  # numpy
labels = np.array([np.nan, 1]) * 2
print(jnp.asarray(scaled).sum())

print(jnp.take(jnp.ones(2), jnp.array([0, 5])).sum())  # index

def cell(x):
    return jnp.linalg.norm(x) + jnp.exp(x + jnp.log(jnp.array([0.0, 1]))).sum()  # again

print(jax.jit(jax.grad(jax.checkpoint(cell)))(jnp.zeros(2)))

# None of these matters.
logits = jnp.where(jnp.array([True, False]), 1.0, -jnp.inf)
print(logits, jax.nn.softmax(logits)[0], jnp.nansum(jnp.sqrt(jnp.array([-1.0, 4]))))
min(1.0, np.log(-1.0))
"""


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    """By library and line."""
    found = {}
    for library, source in (("torch", TORCH), ("jax", JAX)):
        document = audited(tmp_path_factory.mktemp(library), source).document
        assert document["status"] == 0
        found[library] = {each["line"]: each for each in document["nonfinite"]}
    return found


ORIGINS = [
    ("torch", "domain", "torch.log", "forward", "outside the domain"),
    ("torch", "slope", "torch.sqrt", "backward", "a derivative that is infinite there"),
    ("torch", "overflow", "torch.nn.functional.linear", "forward", "an overflow in float16"),
    ("torch", "row", "torch.nn.functional.softmax", "forward", "a wholly masked row"),
    ("torch", "in place", "torch.div", "forward", "outside the domain"),
    ("torch", "hidden", "torch.sqrt", "backward", "outside the domain"),
    ("torch", "library", "torch.special.i0", "forward", "a library's fault"),
    ("torch", "compiled", "torch.pow", "backward", "a derivative that is infinite there"),
    ("jax", "slope", "jax.lax.sqrt", "backward", "a derivative that is infinite there"),
    ("jax", "scan", "jax.lax.log", "forward", "outside the domain"),
    ("jax", "numpy", "numpy.divide", "forward", "outside the domain"),
    ("jax", "index", "jax.lax.gather", "forward", "outside the domain: an index is out of range"),
    ("jax", "again", "jax.lax.sqrt", "backward", "a derivative that is infinite there"),
]
SOURCES = {"torch": TORCH, "jax": JAX}


@pytest.mark.parametrize(("library", "mark", "api", "phase", "why"), ORIGINS)
def test_an_origin_has_its_line_and_its_reason(origins, library, mark, api, phase, why):
    found = origins[library][line_of(SOURCES[library], mark)]
    assert (found["api"], found["phase"], found["file"]) == (api, phase, "program.py")
    assert found["why"].startswith(why)


@pytest.mark.parametrize("library", SOURCES)
def test_they_come_in_order_and_what_is_meant_or_masked_raises_nothing(origins, library):
    marks = [mark for own, mark, *_ in ORIGINS if own == library]
    assert list(origins[library]) == [line_of(SOURCES[library], mark) for mark in marks]


def test_an_origin_names_its_module_and_where_it_mattered(origins):
    found = origins["torch"][line_of(TORCH, "domain")]
    assert (found["module"], found["reached"]) == ("Sequential.1", "the loss")
    assert found["inputs"] == ["a: float32[4], from -0.5 to 3"]
    assert origins["jax"][line_of(JAX, "slope")]["module"] == "head"


@pytest.mark.parametrize("library", SOURCES)
def test_each_snippet_repeats_its_nan(origins, library):
    script = "\n".join(each["snippet"] for each in origins[library].values())
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert len(lines) == len(origins[library]), done.stderr
    assert all("nan" in line or "inf" in line for line in lines)


def test_a_nan_fails_the_audit_only_on_request(tmp_path):
    (tmp_path / "program.py").write_text("import numpy as np\nprint(np.log([-1.0, 2.0]).sum())\n")
    plain = command("program.py", folder=tmp_path)
    assert plain.status == 0
    assert plain.stdout.startswith("program.py:2: a NaN began in numpy.log")
    assert "the function has no value at these inputs" in plain.stdout
    assert plain.stdout.endswith("A NaN or inf that matters began at program.py:2.\n")
    assert command("--fail-on", "nonfinite", "program.py", folder=tmp_path).status == 1

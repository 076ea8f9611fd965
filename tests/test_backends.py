import ast
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from pathlib import Path

import numpy as np
import pytest
from helpers import EVERYTHING, dense, sparse

from difffuzz.backends import worker
from difffuzz.backends.dialects import plain_backends
from difffuzz.generate.draw import examples
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.outcome import Refused, Returned
from difffuzz.ops.api import Api
from difffuzz.registry import REGISTRY

# A call that gives its operand back shows what the library was really handed.
IDENTITY = Api("(lambda operand: operand)")


@pytest.mark.parametrize("name", plain_backends())
@pytest.mark.parametrize("op", ["sparse_convert", "sum"])
def test_operands_arrive_intact_both_as_bits_and_as_literals(pool, name, op):
    backend, arrived = pool.get(name), 0
    for drawn in examples(REGISTRY.ops[op].cases(EVERYTHING), 30 if name == "jax" else 200, 3):
        case = Case("sparse_convert", drawn.operands[:1])
        if not backend.dialect.expresses(case):
            continue
        judge, sent = CaseJudge(REGISTRY.ops[case.op], case), case.operands[0].to_dense()
        for spelled_out in (False, True):
            outcome = backend.run(IDENTITY, case, spelled_out=spelled_out)
            if isinstance(outcome, Refused):
                continue
            got = judge.dense(outcome.result)
            assert (got.dtype, got.shape) == (sent.dtype, sent.shape)
            assert ((got == sent) | ((got != got) & (sent != sent))).all()
            assert case.sparse_operands or got.tobytes() == sent.tobytes()
            arrived += 1
    assert arrived > (20 if name == "jax" else 200)


def test_long_and_short_arrays_cross_in_their_order():
    sizes = [3, worker.LONG_BYTES, 0, 2**22, worker.LONG_BYTES - 1]
    message = [worker.bits_of(np.full(size, i, "uint8")) for i, size in enumerate(sizes)]
    ours, theirs = Pipe()
    with ours, theirs, ThreadPoolExecutor(1) as reader:
        received = reader.submit(worker.receive, theirs)
        worker.send(ours, message)
        assert received.result() == message


@pytest.mark.parametrize(
    ("name", "common"), [("torch", "float32"), ("jax", "float32"), ("numpy", "float64")]
)
def test_each_library_is_asked_for_its_own_promotion(pool, name, common):
    backend, case = pool.get(name), Case("add", (dense([1], "int64"), dense([2])))
    api = backend.apis(REGISTRY.ops["add"], case)[0]
    assert backend.run(api, case).promoted == common


def test_an_exception_is_a_refusal(pool):
    outcome = pool.get("torch").run(Api("torch.mm"), Case("matmul", (dense([1]), dense([1]))))
    assert outcome.message.startswith("RuntimeError: ")


@pytest.mark.parametrize(
    ("call", "how", "message"),
    [
        ("(lambda a: __import__('os').abort())", "died", "SIGABRT"),
        ("(lambda a: __import__('os')._exit(7))", "died", "exit status 7"),
        ("(lambda a: __import__('time').sleep(99))", "hang", "no answer in 1 s"),
        ("(lambda a: exec('assert False'))", "internal assertion", "AssertionError"),
    ],
)
def test_a_worker_outlives_what_a_library_does(pool, call, how, message):
    backend, case = pool.get("numpy"), Case("ndtr", (dense([1]),))
    outcome = backend.run(Api(call), case, seconds=1 if how == "hang" else 60)
    assert (outcome.how, outcome.message) == (how, message)
    assert isinstance(backend.run(IDENTITY, case), Returned)


def test_a_library_may_print(pool):
    call = Api("(lambda a: __import__('os').write(1, b'noise' * 99999) and a)")
    assert pool.get("numpy").run(call, Case("ndtr", (dense([1]),))).result == np.float32([1])


def test_torch_is_not_handed_a_tensor_that_breaks_its_invariants(pool):
    array = sparse([[1, 2]], layout="csr")
    unsorted = type(array)("csr", array.shape, array.coords[::-1], array.values)
    assert pool.get("torch").dialect.holds(array)
    assert not pool.get("torch").dialect.holds(unsorted)


def test_the_worker_stands_alone_in_python_3_7():
    tree = ast.parse(Path(worker.__file__).read_text(), feature_version=(3, 7))
    modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [module for module in modules if module.startswith("difffuzz")]


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("torch", 'torch.tensor(torch.backends.cpu.get_cpu_capability() in ("DEFAULT", "NO AVX"))'),
        # The product is 1 + 2**-22 + 2**-46, of which only a fused multiply-add keeps the last.
        ("jax", "jax.jit(lambda x, y: x * x - y)(a, a + 2**-23)[0] == 0"),
        ("numpy", 'not np.show_config("dicts")["SIMD Extensions"].get("found")'),
    ],
)
def test_vector_instructions_are_really_turned_off_and_on_again(pool, name, call):
    def is_off(backend):
        case = Case("sin", (dense([1 + 2**-23] * 16),))
        return bool(backend.run(Api(f"(lambda a: {call})"), case).result)

    if "X86_V3" not in pool.get("numpy").environment.vectors:
        pytest.skip("it takes a CPU with AVX2")
    with pool.get(name).without_vectors() as backend:
        assert is_off(backend)
    assert not is_off(pool.get(name))

"""Runs programs in one library, for a driver in another process.

This file stands alone, needs only NumPy and its library, and stays within Python 3.7, so that it
can run in another interpreter. It imports the library once, then forks a child to run programs,
and forks another whenever the driver has lost or dropped the last: a crash costs milliseconds.
"""

from __future__ import annotations

import array
import contextlib
import gc
import hashlib
import importlib
import json
import os
import platform
import resource
import signal
import socket
import sys
import threading
import warnings
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Bits:
    """An array as it crosses between processes. Pickles and .npy files do not keep bfloat16."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes


def send(connection: Connection, message: Any) -> None:
    """One frame: a line of JSON, then the bytes of each `Bits` in it."""
    buffers = []

    def set_aside(bits: Bits) -> dict[str, Any]:
        buffers.append(bits.data)
        return {"bits": [bits.dtype, bits.shape, len(bits.data)]}

    header = json.dumps(message, default=set_aside).encode()
    connection.send_bytes(b"".join([header, b"\n", *buffers]))


def receive(connection: Connection) -> Any:
    frame = connection.recv_bytes()
    start = frame.index(b"\n") + 1

    def take_up(fields: dict[str, Any]) -> Any:
        nonlocal start
        if "bits" not in fields:
            return fields
        dtype, shape, size = fields["bits"]
        start += size
        return Bits(dtype, tuple(shape), frame[start - size : start])

    return json.loads(frame[:start], object_hook=take_up)


def keep_freed_memory() -> None:
    """Once glibc has freed so large a block, it keeps smaller ones for the next array. Otherwise
    their page faults take longer than the libraries do."""
    bytes(2**24)


@lru_cache(None)
def dtype_name(dtype: Any) -> str:
    return str(dtype.name)


def bits_of(values: Any) -> Bits:
    values = np.asarray(values)
    return Bits(dtype_name(values.dtype), values.shape, values.tobytes())


def stored(layout: str, shape: Any, indices: Bits, values: Bits, **rest: Any) -> dict[str, Any]:
    """The fields of the driver's `Stored`."""
    fields = {"layout": layout, "shape": list(map(int, shape)), "indices": indices}
    return {**fields, "values": values, "starts": None, "block": [], "padded": False, **rest}


def claims(is_sorted: Any, is_unique: Any) -> dict[str, bool]:
    return {"claims_sorted": bool(is_sorted), "claims_unique": bool(is_unique)}


def cpu_vectors() -> str:
    """The optional vector instructions that NumPy found. XLA too uses all that there are."""
    try:
        return " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))
    except TypeError:  # before NumPy 1.25
        return ""


class NumPy:
    def __init__(self) -> None:
        self.sparse: Any = None
        self.versions = {"numpy": np.__version__}
        with contextlib.suppress(ImportError):  # a build of NumPy may stand alone
            import scipy.sparse

            self.sparse, self.versions["scipy"] = scipy.sparse, scipy.__version__

    def vectors(self) -> str:
        return cpu_vectors()

    def load(self, bits: Bits) -> Any:
        return np.frombuffer(bits.data, bits.dtype).reshape(bits.shape).copy()

    def export(self, x: Any) -> Any:
        if not (self.sparse and self.sparse.issparse(x)):
            return bits_of(x)
        if x.format in ("csr", "csc", "bsr"):
            used = x.indptr[-1]  # SciPy may keep spare room after the last entry
            return stored(
                x.format,
                x.shape,
                bits_of(x.indices[:used]),
                bits_of(x.data[:used]),
                starts=bits_of(x.indptr),
                block=list(map(int, getattr(x, "blocksize", ()))),
                **claims(x.has_sorted_indices, x.has_canonical_format),
            )
        coo = x.tocoo()
        canonical = x.format == "coo" and x.has_canonical_format
        indices = bits_of(np.stack(getattr(coo, "coords", None) or (coo.row, coo.col), axis=-1))
        return stored("coo", x.shape, indices, bits_of(coo.data), **claims(canonical, canonical))


class Jax:
    def __init__(self) -> None:
        import jax
        import jaxlib
        from jax.experimental import sparse

        self.jax, self.sparse = jax, sparse
        self.versions = {"jax": jax.__version__, "jaxlib": jaxlib.__version__}
        self.home = Path(jaxlib.__file__).parent

    def cache_in(self, folder: str) -> None:
        """A folder for each build and CPU: JAX's keys tell only versions apart."""
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            stats = [x.stat() for x in sorted(self.home.glob("*.so"))]
            build = repr([[(x.st_size, x.st_mtime_ns) for x in stats], cpu_vectors()])
            own = Path(folder, hashlib.sha256(build.encode()).hexdigest()[:16])
            self.jax.config.update("jax_compilation_cache_dir", str(own))
        self.jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    def vectors(self) -> str:
        return cpu_vectors()

    def load(self, bits: Bits) -> Any:
        dtype = getattr(self.jax.numpy, bits.dtype)
        return self.jax.device_put(np.frombuffer(bits.data, dtype).reshape(bits.shape))

    def export(self, x: Any) -> Any:
        if not isinstance(x, self.sparse.JAXSparse):
            return bits_of(x)
        is_coo = isinstance(x, self.sparse.BCOO)

        def batched(part: Any) -> Bits:
            """One copy of the indices or values may serve a whole batch axis."""
            part = np.asarray(part)
            return bits_of(np.broadcast_to(part, x.shape[: x.n_batch] + part.shape[x.n_batch :]))

        return stored(
            "coo" if is_coo else "csr",
            x.shape,
            batched(x.indices),
            batched(x.data),
            starts=None if is_coo else batched(x.indptr),
            padded=True,
            **claims(x.indices_sorted, x.unique_indices),
        )


class Torch:
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.versions = {"torch": str(torch.__version__)}

    def vectors(self) -> str:
        try:
            return str(self.torch.backends.cpu.get_cpu_capability())
        except AttributeError:  # before torch 2.1
            return ""

    def load(self, bits: Bits) -> Any:
        is_bfloat16 = bits.dtype == "bfloat16"
        values = np.frombuffer(bits.data, "int16" if is_bfloat16 else bits.dtype)
        tensor = self.torch.from_numpy(values.copy())
        # Only a new tensor has the strides that torch.tensor would give an empty one.
        tensor = tensor.reshape(bits.shape).clone() if values.size else tensor.new_zeros(bits.shape)
        return tensor.view(self.torch.bfloat16) if is_bfloat16 else tensor

    def export(self, x: Any) -> Any:
        if not isinstance(x, self.torch.Tensor):
            return bits_of(x)
        layout = str(x.layout).rpartition("_")[2]
        if layout == "coo":
            indices, values = self._bits(x._indices().t()), self._bits(x._values())
            return stored("coo", x.shape, indices, values, **claims(*[x.is_coalesced()] * 2))
        if layout not in ("csr", "csc", "bsr", "bsc"):
            return self._bits(x)
        by_row = layout.endswith("r")
        starts = x.crow_indices() if by_row else x.ccol_indices()
        return stored(
            layout,
            x.shape,
            self._bits(x.col_indices() if by_row else x.row_indices()),
            self._bits(x.values()),
            starts=self._bits(starts),
            block=list(x.values().shape[starts.dim() :][:2]) if layout.startswith("b") else [],
            # torch's invariants demand both of every compressed tensor.
            **claims(True, True),
        )

    def _bits(self, tensor: Any) -> Bits:
        tensor = tensor.detach().cpu()
        if hasattr(tensor, "resolve_neg"):
            tensor = tensor.resolve_conj().resolve_neg()
        if getattr(tensor, "_is_zerotensor", bool)():  # a zero derivative may have no memory
            tensor = tensor.clone()
        if str(tensor.dtype) != "torch.bfloat16":
            return bits_of(tensor.numpy())
        bits = bits_of(tensor.view(self.torch.int16).numpy())
        return Bits("bfloat16", bits.shape, bits.data)


LIBRARIES = {"numpy": NumPy, "jax": Jax, "torch": Torch}
COMPILED: dict[str, Any] = {}  # functions, by the driver's name for them and their arguments


@lru_cache(256)
def parsed(lines: str) -> Any:
    return compile(lines, "<program>", "exec")


def run(library: Any, names: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    """Build the operands, make the call, and report the result and any operand that changed."""
    names = {**names, "arrays": job["arrays"], "load": library.load}
    stage = "setup"
    try:
        exec(parsed(job["setup"]), names)
        operands = [names[name] for name in job["operands"]]
        before = [library.export(operand) for operand in operands]
        stage = "call"
        if job["definition"]:
            exec(job["definition"], names)
            names["compiled"] = COMPILED.setdefault(job["signature"], names["compiled"])
        exec(parsed(job["call"]), names)
        if not names.get("was_compiled", True):
            raise NotImplementedError("the compiler left the call to run eagerly")
        if names["result"] is NotImplemented:
            raise NotImplementedError("the call returned NotImplemented")
        stage = "export"
        result = library.export(names["result"])
        after = [library.export(operand) for operand in operands]
    except Exception as error:
        return {"raised": type(error).__name__, "message": str(error), "stage": stage}
    rewritten = [[place, new] for place, new in enumerate(after) if new != before[place]]
    return {"result": result, "rewritten": rewritten}


def start_gpu(names: dict[str, Any], lines: str) -> dict[str, Any]:
    try:
        exec(lines, names)
    except Exception as error:
        return {"error": first_line(error)}
    return {"device": names["device"]}


def first_line(error: Exception) -> str:
    text = str(error).strip().partition("\n")[0][:300]
    return text if text and type(error) is AssertionError else f"{type(error).__name__}: {text}"


def public_functions(modules: list[str]) -> dict[str, Any]:
    paths = []
    for name in modules:
        with contextlib.suppress(ImportError):  # another release may not have it
            module = importlib.import_module(name)
            members = ((x, getattr(module, x, None)) for x in dir(module) if x[0] != "_")
            paths += [f"{name}.{x}" for x, f in members if callable(f) and not isinstance(f, type)]
    return {"functions": paths}


def serve(library: Any, names: dict[str, Any], connection: Connection) -> None:
    os.environ.update(receive(connection))
    gc.enable()
    keep_freed_memory()
    unit = 1 if sys.platform == "darwin" else 1024
    while True:
        job = receive(connection)
        if "modules" in job:
            reply = public_functions(job["modules"])
        elif "vectors" in job:  # asking settles torch's choice, so only a child may
            reply = {"vectors": library.vectors()}
        elif "gpu" in job:
            reply = start_gpu(names, job["gpu"])
        else:
            reply = run(library, names, job)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        send(connection, {**reply, "memory": peak})


def supervise(library: Any, names: dict[str, Any], control: Connection) -> None:
    """For each socket that the driver hands over, keep a child on it until told to end it.

    A request that comes without a socket is to import modules, which later children then have.
    """
    channel = socket.socket(fileno=os.dup(control.fileno()))
    while True:
        descriptors = array.array("i")
        request, attached, *_ = channel.recvmsg(1, socket.CMSG_SPACE(descriptors.itemsize))
        if request == b"?":
            for module in receive(control):
                with contextlib.suppress(Exception):  # another release may not have it
                    importlib.import_module(module)
            send(control, "done")
            continue
        descriptors.frombytes(attached[0][2])
        gc.freeze()  # or a child's collector would copy every page of the library
        child = os.fork()
        if child == 0:
            try:
                channel.close()  # or the driver would not notice if the supervisor died
                control.close()
                serve(library, names, Connection(descriptors[0]))
            finally:
                os._exit(1)
        os.close(descriptors[0])
        receive(control)
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        send(control, -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def end_with_the_driver() -> None:
    """The driver holds our stdin and never writes to it, so it closes only when the driver ends."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main(descriptor: str) -> None:
    gc.disable()  # it would take a quarter of torch's import, and find next to nothing
    threading.Thread(target=end_with_the_driver, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    control = Connection(int(descriptor))
    names: dict[str, Any] = {}
    try:
        start, stage = receive(control), "import"
        try:
            library: Any = LIBRARIES[start["library"]]()
            stage = "work here"
            with contextlib.suppress(AttributeError):  # only JAX has it, and not every release
                library.cache_in(start["compile_cache"])
            for line in start["preamble"]:
                with contextlib.suppress(ImportError):  # another release may not have it
                    exec(line, names)
            exec(start["warm_up"], dict(names))
            versions = {**library.versions, "python": platform.python_version()}
        except Exception as error:
            send(control, {"error": first_line(error), "stage": stage})
            return
        warnings.simplefilter("ignore")
        send(control, {"versions": versions})
        supervise(library, names, control)
    finally:
        # The driver may go in mid-sentence, and a hung child must not outlive us.
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    del sys.path[0]  # our neighbours must not shadow a library's modules
    main(*sys.argv[1:])

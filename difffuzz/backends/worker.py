"""Runs scripts in one library, for a driver in another process.

This file needs only NumPy, its library and that library's adapter, and stays within Python 3.7, so
it can run in another interpreter. It imports the library once, then forks a child to run scripts,
and forks another whenever the driver has lost or dropped the last: a crash costs milliseconds.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import gc
import importlib
import inspect
import json
import os
import platform
import re
import signal
import socket
import sys
import threading
import warnings
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

LONG_BYTES = 2**16  # from here on, copying an array into a frame and out of it costs too much


@dataclass(frozen=True)
class Bits:
    """An array as it crosses between processes. Pickles and .npy files do not keep bfloat16."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes


def send(connection: Connection, message: Any) -> None:
    """One frame: a line of JSON, then the bytes of each `Bits` in it. The long ones follow it."""
    short: list[bytes] = []
    long: list[bytes] = []

    def set_aside(bits: Bits) -> dict[str, Any]:
        (short if len(bits.data) < LONG_BYTES else long).append(bits.data)
        return {"bits": [bits.dtype, bits.shape, len(bits.data)]}

    header = json.dumps(message, default=set_aside).encode()
    connection.send_bytes(b"".join([header, b"\n", *short]))
    for data in long:
        with socket_of(connection) as channel:
            channel.sendall(data)


def receive(connection: Connection) -> Any:
    frame = connection.recv_bytes()
    start = frame.index(b"\n") + 1

    def take_up(fields: dict[str, Any]) -> Any:
        nonlocal start
        if "bits" not in fields:
            return fields
        dtype, shape, size = fields["bits"]
        if size >= LONG_BYTES:
            return Bits(dtype, tuple(shape), read_exactly(connection, size))
        start += size
        return Bits(dtype, tuple(shape), frame[start - size : start])

    return json.loads(frame[:start], object_hook=take_up)


def read_exactly(connection: Connection, size: int) -> bytes:
    data = b""
    with socket_of(connection) as channel:
        while len(data) < size:
            part = channel.recv(size - len(data), socket.MSG_WAITALL)
            if not part:
                raise EOFError
            data += part
    return data


def socket_of(connection: Connection) -> socket.socket:
    channel = socket.socket(fileno=os.dup(connection.fileno()))
    channel.setblocking(True)  # whatever default timeout a user's module has set
    return channel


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
    """The fields of the driver's `RawSparse`."""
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


def load_adapter(path: str) -> Any:
    """Import the library, by way of the file that knows how to load and export its arrays."""
    # The adapter imports this module by name, though difffuzz may not be installed here.
    sys.modules["difffuzz.backends.worker"] = sys.modules[__name__]
    return load_file(Path(path)).Adapter()


def load_file(path: Path) -> ModuleType:
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


COMPILED: dict[str, Any] = {}  # functions, by the driver's name for them and their arguments


@lru_cache(256)
def parsed(lines: str) -> Any:
    return compile(lines, "<script>", "exec")


DONE: set[str] = set()  # lines that a child runs only once


def run_once(texts: list[str], names: dict[str, Any]) -> None:
    for lines in texts:
        if lines not in DONE:
            exec(lines, names)
            DONE.add(lines)


PRELUDES: dict[str, dict[str, Any]] = {}  # what each has defined, by its text


def defined_by(prelude: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """It imports the user's code once in a child, and apart, so that no name of ours is lost."""
    if prelude["lines"] not in PRELUDES:
        names = dict(shared)
        exec(prelude["lines"], names)
        PRELUDES[prelude["lines"]] = {name: names[name] for name in prelude["names"]}
    return PRELUDES[prelude["lines"]]


def run(adapter: Any, shared: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Build the operands, make the call, and report the result and any operand that changed."""
    stage = "start"
    try:
        run_once(request.get("once", []), shared)
        names = {**shared, "arrays": request["arrays"], "load": adapter.load}
        stage = "setup"
        if "prelude" in request:
            names.update(defined_by(request["prelude"], shared))
        exec(parsed(request["setup"]), names)
        operands = [names[name] for name in request["operands"]]
        before = [adapter.export(operand) for operand in operands]
        stage = "call"
        if request["definition"]:
            exec(request["definition"], names)
            names["compiled"] = COMPILED.setdefault(request["signature"], names["compiled"])
        exec(parsed(request["call"]), names)
        if not names.get("was_compiled", True):
            raise NotImplementedError("the compiler left the call to run eagerly")
        if names["result"] is NotImplemented:
            raise NotImplementedError("the call returned NotImplemented")
        if hasattr(adapter, "wait"):
            adapter.wait(names["result"])
        stage = "export"
        result = adapter.export(names["result"])
        after = [adapter.export(operand) for operand in operands]
    except (Exception, SystemExit) as error:
        return raised(error, stage, shared, request)
    rewritten = [[place, new] for place, new in enumerate(after) if new != before[place]]
    return {"result": result, "rewritten": rewritten}


def observe(adapter: Any, shared: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Run a program, and report each array that its text hands to `keep`, and any `rewrites`."""
    kept: list[Any] = []
    rewrites: list[Any] = []
    stage = "start"

    def keep(*arrays: Any) -> None:
        kept.extend([adapter.export(x), adapter.memory_of(x)] for x in arrays)

    try:
        run_once(request["once"], shared)
        names = {**shared, "arrays": request["arrays"], "load": adapter.load, "keep": keep}
        names.update(adapter=adapter, rewrites=rewrites)
        stage = "call"
        exec(compile(request["program"], "<program>", "exec"), names)
    except Exception as error:
        return raised(error, stage, shared, request)
    return {"kept": kept, "rewrites": rewrites}


def raised(
    error: BaseException, stage: str, shared: dict[str, Any], request: dict[str, Any]
) -> dict[str, Any]:
    name = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__
    is_poisoned = "error" in evaluate(shared, request.get("probe", ""), "None")
    return {"raised": name, "message": str(error), "stage": stage, "poisoned": is_poisoned}


def evaluate(names: dict[str, Any], lines: str, expression: str) -> dict[str, Any]:
    try:
        exec(lines, names)
        return {"value": eval(expression, names)}
    except Exception as error:
        return {"error": first_line(error)}


def first_line(error: Exception) -> str:
    text = re.sub(r":\n+", ": ", str(error).strip()).partition("\n")[0][:300]
    return text if text and type(error) is AssertionError else f"{type(error).__name__}: {text}"


def public_functions(
    modules: list[str], of_classes: list[str], of_distributions: list[str]
) -> dict[str, Any]:
    """Each with its signature. A class among the `modules` stands for its methods."""
    found = {}
    for name in modules + of_classes:
        with contextlib.suppress(ImportError, AttributeError):  # another release may not have it
            parent, _, last = name.rpartition(".")
            is_class = last[0].isupper() or last.endswith(("_array", "matrix"))
            module = importlib.import_module(parent if is_class else name)
            holder = getattr(module, last) if is_class else module
            for member in (x for x in dir(holder) if x[0] != "_"):
                function = getattr(holder, member, None)
                if callable(function) and isinstance(function, type) == (name in of_classes):
                    found[f"{name}.{member}"] = signature_of(function)
    for name in of_distributions:
        with contextlib.suppress(ImportError):
            members = vars(importlib.import_module(name)).items()
            found.update({f"{name}.{x}": "()" for x, y in members if is_distribution(x, y)})
    return {"functions": found}


def is_distribution(name: str, member: Any) -> bool:
    """An object, a class or a module that has a density, and is not just a base for others."""
    densities = ("pdf", "logpdf", "pmf", "logpmf", "log_prob", "rvs")
    is_base = name in ("Distribution", "ExponentialFamily", "rv_continuous", "rv_discrete")
    return name[0] != "_" and not is_base and any(hasattr(member, x) for x in densities)


def signature_of(function: Any) -> str:
    """Its parameters, without defaults. A compiled function gives them at the top of its docs."""
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters.values()
        if any(x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD) for x in parameters):
            bare = [x.replace(default=x.empty, annotation=x.empty) for x in parameters]
            return str(inspect.Signature(bare))
    match = re.match(r"\s*[\w.]+(\(.*?\))\s*(->|$)", function.__doc__ or "", re.S | re.M)
    return match.group(1) if match else "()"


def serve(adapter: Any, names: dict[str, Any], connection: Connection) -> None:
    import resource  # not at the top: the driver imports this file, on Windows too

    end_with_the_parent()
    os.environ.update(receive(connection))
    gc.enable()
    keep_freed_memory()
    unit = 1 if sys.platform == "darwin" else 1024
    while True:
        request = receive(connection)
        if "modules" in request:
            reply = public_functions(
                request["modules"], request["of_classes"], request["of_distributions"]
            )
        elif "vectors" in request:  # asking settles torch's choice, so only a child may
            reply = {"vectors": adapter.vectors()}
        elif "expression" in request:
            reply = evaluate(names, request["lines"], request["expression"])
        elif "program" in request:
            reply = observe(adapter, names, request)
        else:
            reply = run(adapter, names, request)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        send(connection, {**reply, "memory": peak})


def supervise(adapter: Any, names: dict[str, Any], control: Connection) -> None:
    """For each socket that the driver hands over, keep a child on it until told to end it.

    With each come the modules to import first, which later children then have too.
    """
    channel, tried = socket.socket(fileno=os.dup(control.fileno())), set()
    while True:
        descriptors = array.array("i")
        _, attached, *_ = channel.recvmsg(1, socket.CMSG_SPACE(descriptors.itemsize))
        for module in receive(control):
            if module not in tried:
                tried.add(module)
                with contextlib.suppress(Exception):  # another release may not have it
                    importlib.import_module(module)
        descriptors.frombytes(attached[0][2])
        gc.freeze()  # or a child's collector would copy every page of the library
        try:
            child = os.fork()
        except OSError as error:
            os.close(descriptors[0])
            send(control, {"error": error.strerror})
            continue
        if child == 0:
            try:
                channel.close()  # or the driver would not notice if the supervisor died
                control.close()
                serve(adapter, names, Connection(descriptors[0]))
            finally:
                os._exit(1)
        send(control, {"pid": child})
        os.close(descriptors[0])
        receive(control)
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        send(control, -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def end_with_the_driver() -> None:
    """The driver holds our stdin and never writes to it, so it closes only when the driver ends."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def end_with_the_parent() -> None:
    """Have Linux kill this process when its parent ends, as in difffuzz.machine.processes."""
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)


def main(descriptor: str) -> None:
    import resource

    gc.disable()  # it would take a quarter of torch's import, and find next to nothing
    end_with_the_parent()  # the thread cannot run while an import holds the interpreter
    threading.Thread(target=end_with_the_driver, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    control = Connection(int(descriptor))
    names: dict[str, Any] = {}
    try:
        start, stage = receive(control), "import"
        try:
            adapter: Any = load_adapter(start["adapter"])
            stage = "work here"
            with contextlib.suppress(AttributeError):  # not every library or release has it
                adapter.cache_in(start["compile_cache"])
            for line in start["preamble"]:
                with contextlib.suppress(ImportError):  # another release may not have it
                    exec(line, names)
            exec(start["warm_up"], dict(names))
            versions = {
                x: str(getattr(__import__(x), "__version__", "")) for x in start["versioned"]
            }
            versions = {**versions, **adapter.versions, "python": platform.python_version()}
        except Exception as error:
            send(control, {"error": first_line(error), "stage": stage})
            return
        warnings.simplefilter("ignore")
        send(control, {"versions": versions})
        supervise(adapter, names, control)
    except (EOFError, ConnectionError):
        # The driver may go in mid-sentence, and a hung child must not outlive us.
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    del sys.path[0]  # our neighbours must not shadow a library's modules
    main(sys.argv.pop())  # a user's module may read its arguments as it is imported

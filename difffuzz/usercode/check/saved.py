"""Inputs on which a function has failed, kept to be tried first the next time."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from difffuzz.backends.packing import array_of, packed
from difffuzz.backends.worker import Bits
from difffuzz.model.errors import BadInput
from difffuzz.model.views import View
from difffuzz.usercode.check.inputs.sample import Sample, Stage


class _Saved(msgspec.Struct):
    """It holds numbers alone, so reading one runs nothing."""

    arrays: dict[str, Bits]  # by their paths
    stage: Stage
    cotangent: tuple[float, ...]
    view: View
    is_poisoned: bool
    is_long: bool


class SavedInputs:
    """A folder that the checks of several functions may share."""

    def __init__(self, folder: Path, function: str) -> None:
        self._folder, self._prefix = folder, hashlib.sha256(function.encode()).hexdigest()[:8]
        self.unusable = 0  # of those that were read
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"cannot keep inputs in {folder}: {error.strerror}") from None

    def like(self, first: Sample) -> Iterator[Sample]:
        """With the constants that the function is given now."""
        for path in sorted(self._folder.glob(f"{self._prefix}-*.msgpack")):
            try:
                saved = msgspec.msgpack.decode(path.read_bytes(), type=_Saved)
                arrays = {name: array_of(bits) for name, bits in saved.arrays.items()}
            except (OSError, ValueError, TypeError, msgspec.DecodeError) as error:
                raise BadInput(f"cannot read {path}: {error}") from None
            wanted = {repr(path): leaf for path, leaf in first.inputs.items()}
            if arrays.keys() != wanted.keys() or not all(
                wanted[x].admits(arrays[x]) for x in arrays
            ):
                self.unusable += 1
                continue
            sample = first
            for place, leaf in first.inputs.items():
                sample = sample.with_leaf(place, leaf.with_values(arrays[repr(place)]))
            how = {name: getattr(saved, name) for name in saved.__struct_fields__[1:]}
            yield replace(sample, **how)

    def keep(self, finding: str, sample: Sample) -> None:
        arrays = {repr(path): packed(leaf.values) for path, leaf in sample.inputs.items()}
        how = [getattr(sample, name) for name in _Saved.__struct_fields__[1:]]
        data = msgspec.msgpack.encode(_Saved(arrays, *how))
        path = self._folder / f"{self._prefix}-{finding}.msgpack"
        try:
            path.write_bytes(data)
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}") from None

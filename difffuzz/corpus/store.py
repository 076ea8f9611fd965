"""A folder of entries, which several runs may share."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from difffuzz.corpus import codec
from difffuzz.model.errors import BadInput
from difffuzz.model.finding import Finding, Heading

MAX_ENTRY_BYTES = 2**20
_LOCK_SECONDS = 60

OnDamaged = Callable[[BadInput], None]
Read = TypeVar("Read", Finding, Heading)


class Corpus:
    def __init__(self, folder: Path, *, only_grows: bool = False) -> None:
        """If it `only_grows`, new entries are added and no file is rewritten."""
        self.folder, self.only_grows = folder, only_grows
        self._paths: dict[str, Path] = {}  # people may rename files; the id inside is what counts

    def create(self) -> None:
        """Make sure that findings can be saved, before any time goes into finding them."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except FileExistsError:
            raise BadInput(f"the corpus folder {self.folder} is a file") from None
        except OSError as error:
            raise self._unwritable(error) from None

    def path(self, id: str) -> Path:
        return self._paths.get(id, self.folder / f"{id}.json")

    def load(self, on_damaged: OnDamaged) -> list[Finding]:
        """Every entry that can be read, by id."""
        return self._read_all(self._files(), codec.decode, on_damaged)

    def headings(self, on_damaged: OnDamaged) -> list[Heading]:
        """Quicker, as no case is checked against its op."""
        return self._read_all(self._files(), codec.heading, on_damaged)

    def load_these(self, headings: Iterable[Heading], on_damaged: OnDamaged) -> list[Finding]:
        return self._read_all((self.path(x.id) for x in headings), codec.decode, on_damaged)

    def find_all(self, ids: Iterable[str], on_missing: Callable[[BadInput], None]) -> list[Finding]:
        self._files()  # a missing folder is one problem, not one for each id
        findings = {}
        for wanted in ids:
            try:
                finding = self.find(wanted)
                findings[finding.id] = finding
            except BadInput as problem:
                on_missing(problem)
        return list(findings.values())

    def find(self, wanted: str) -> Finding:
        """The entry with this id or file name, or the only one whose id starts or ends with it."""
        for path in self._files():
            if wanted in (path.stem, path.name, str(path)):
                finding = read_entry(path)
                self._paths[finding.id] = path
                return finding
        damaged: list[BadInput] = []
        ids = [heading.id for heading in self.headings(damaged.append)]
        matches = [id for id in ids if id.startswith(wanted) or id.endswith(wanted)]
        if len(matches) == 1:
            return read_entry(self.path(matches[0]))
        if matches:
            listed = ", ".join(matches[:4]) + (", ..." if len(matches) > 4 else "")
            raise BadInput(f"{wanted!r} fits {len(matches)} entries: {listed}")
        near = get_close_matches(wanted, ids, n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        if damaged and not near:
            hint = f" Perhaps it is this one: {damaged[0]}"
        raise BadInput(f"{self.folder} has no entry {wanted!r}.{hint}")

    def save(self, finding: Finding, merge: Callable[[Finding], Finding]) -> tuple[Finding, bool]:
        """Add the finding, or if its id is taken store what `merge` makes of the entry there.

        Returns what is stored, and whether it is new. A file that cannot be read is left alone.
        """
        path = self.path(finding.id)
        with self.locked():
            before = read_entry(path) if os.path.lexists(path) else None
            if before and before.id != finding.id:
                raise BadInput(f"{path} holds another entry, {before.id}; rename it")
            after = merge(before) if before else finding
            data = codec.encode(after)
            if len(data) > MAX_ENTRY_BYTES:
                raise BadInput(f"{finding.id} would be over the limit of {MAX_ENTRY_BYTES:,} bytes")
            if before is None or not (self.only_grows or data == codec.encode(before)):
                rewrite(path, data)
        return after, before is None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """For writing. Raises BadInput if that fails."""
        try:
            with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                yield
        except Timeout:
            raise BadInput(f"another process holds the lock on {self.folder}") from None
        except OSError as error:
            raise self._unwritable(error) from None

    def _read_all(
        self, paths: Iterable[Path], decode: Callable[[bytes], Read], on_damaged: OnDamaged
    ) -> list[Read]:
        found: dict[str, Read] = {}
        for path in paths:
            try:
                entry = _read(path, decode)
            except BadInput as problem:
                on_damaged(problem)
                continue
            if (id := entry.id) not in found or path.stem == id:
                found[id], self._paths[id] = entry, path
        return [found[id] for id in sorted(found)]

    def _files(self) -> list[Path]:
        try:
            paths = sorted(self.folder.iterdir(), key=lambda path: path.name)
        except FileNotFoundError:
            raise BadInput(
                f"there is no corpus folder {self.folder}. `difffuzz run` makes one, "
                "and --shipped reads the one that comes with difffuzz"
            ) from None
        except OSError as error:
            raise BadInput(f"cannot read the folder {self.folder}: {error.strerror}") from None
        return [x for x in paths if x.suffix.lower() == ".json" and not x.name.startswith(".")]

    def _unwritable(self, error: OSError) -> BadInput:
        return BadInput(f"cannot write to the corpus folder {self.folder}: {error.strerror}")


def read_entry(path: Path) -> Finding:
    """Raises BadInput."""
    return _read(path, codec.decode)


def _read(path: Path, decode: Callable[[bytes], Read]) -> Read:
    try:
        if not path.is_file():
            raise ValueError("it is not a regular file")
        if path.stat().st_size > MAX_ENTRY_BYTES:
            raise ValueError(f"it is over the limit of {MAX_ENTRY_BYTES:,} bytes")
        return decode(path.read_bytes())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"cannot read {path}: {str(error)[:300]}") from None


def rewrite(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, whenever the writer dies. Needs the lock."""
    partial = path.with_name(".partial")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

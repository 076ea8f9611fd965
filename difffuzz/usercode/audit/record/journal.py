"""The file in which one process writes its records."""

import os
import pickle
import threading
from itertools import count
from pathlib import Path

from difffuzz.usercode.audit import records

MAX_BYTES = 2**29  # of all the journals, past which little more is recorded


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.open()

    def open(self) -> None:
        """A forked child calls it again, for a file of its own."""
        self._bytes = sum(file.stat().st_size for file in records.journal_files(self._folder))
        self.was_full = self.is_full  # when this process began
        self._file = records.journal_file(self._folder, os.getpid()).open("ab", buffering=0)
        self._lock, self.numbers = threading.Lock(), count(os.getpid() << 32)

    @property
    def is_full(self) -> bool:
        return self._bytes > MAX_BYTES

    @property
    def is_closed(self) -> bool:
        return self._file.closed

    def write(self, record: records.Record) -> None:
        with self._lock:
            if not self._file.closed:
                self._bytes += self._file.write(pickle.dumps(record))

    def close(self) -> None:
        with self._lock:
            self._file.close()

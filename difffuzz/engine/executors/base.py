"""The runners of a search, wherever they are. To a user, each is a job."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self

from difffuzz.engine.tasks import RunnerReply, RunnerRequest


class Executor(ABC):
    """Its jobs end when its `with` block does."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def jobs(self) -> Sequence[str]:
        """Their names. On a cluster they come and go."""

    @abstractmethod
    def ask(self, job: str, request: RunnerRequest) -> Future[RunnerReply]:
        """The future raises Lost if the job is. Each job takes one request at a time."""

    @abstractmethod
    def close(self) -> None: ...

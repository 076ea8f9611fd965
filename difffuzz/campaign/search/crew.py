"""The jobs of a search, wherever they run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self

from difffuzz.campaign.search.turn import Reply, Request


class Crew(ABC):
    """Its jobs end when its `with` block does."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def jobs(self) -> Sequence[str]:
        """Their names. On a cluster they come and go."""

    @abstractmethod
    def ask(self, job: str, request: Request) -> Future[Reply]:
        """The future raises Lost if the job is. Each job takes one request at a time."""

    @abstractmethod
    def close(self) -> None: ...

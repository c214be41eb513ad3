"""Going on with a run's other models when one fails."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from icds_core.base.errors import IcdsError, InfrastructureError
from icds_core.base.progress import log


@dataclass(frozen=True)
class Failure:
    name: str  # of the model or parser
    reason: str

    def __str__(self) -> str:
        return f"{self.name} failed: {self.reason}"


@dataclass
class Failures:
    by_part: dict[Hashable, Failure] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Failure]:
        return iter(dict.fromkeys(self.by_part.values()))

    def __bool__(self) -> bool:
        return bool(self.by_part)

    def __contains__(self, part: Hashable) -> bool:
        return part in self.by_part

    def add(self, part: Hashable, name: str, error: IcdsError) -> None:
        self.by_part[part] = Failure(name, str(error))

    def as_error(self) -> IcdsError:
        """For a run that has nothing else to show."""
        reasons = {failure.reason for failure in self}
        return IcdsError(reasons.pop() if len(reasons) == 1 else "\n".join(map(str, self)))

    @contextmanager
    def of(self, part: Hashable, name: str, *, others_remain: bool) -> Iterator[None]:
        """Notes an error in the block as that part's, unless it would befall any other too."""
        try:
            yield
        except InfrastructureError:
            raise
        except IcdsError as error:
            self.add(part, name, error)
            if others_remain:
                log.warning("%s failed, and the run goes on without it: %s", name, error)

"""What a plan lacks. Planning only takes note of it; then the needs are met, and the plan is made again."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, get_args

from icds_core.base.errors import BrokenModelError, IcdsError, UnavailableError
from icds_core.base.progress import warnings_not_repeated

T = TypeVar("T")

# In the order in which they are met. What a dataset holds can decide which parser is needed, so it comes early.
NeedKind = Literal["copy", "dataset", "read", "download", "build", "corpus"]
EVERY_NEED: tuple[NeedKind, ...] = get_args(NeedKind)


class BlockedError(Exception):
    """Planning cannot go on until the needs that it has noted are met."""


@dataclass
class Need:
    kind: NeedKind
    label: str | None  # None for a check that what is at hand is still current
    meet: Callable[[bool], Any]  # it is told whether the need is optional, and so should be given up within seconds
    optional: bool = True


@dataclass
class Needs:
    unmet: dict[Hashable, Need] = field(default_factory=dict)
    _outcomes: dict[Hashable, Any] = field(default_factory=dict)
    is_optional: bool = False  # what is being looked for

    @property
    def downloads(self) -> list[str]:
        labels = (need.label for need in self.unmet.values() if need.kind != "build")
        return list(dict.fromkeys(filter(None, labels)))

    def outcome(self, key: Hashable, kind: NeedKind, label: str | None, meet: Callable[[bool], T]) -> T | None:
        """What `meet` gave, or the error that it raised. Until it has been called, None."""
        if key not in self._outcomes:
            self.unmet.setdefault(key, Need(kind, label, meet)).optional &= self.is_optional
        elif isinstance(self._outcomes[key], IcdsError):
            raise self._outcomes[key]
        return self._outcomes.get(key)

    @contextmanager
    def marked(self, *, optional: bool) -> Iterator[None]:
        """For the needs that are noted in the block."""
        before, self.is_optional = self.is_optional, optional
        try:
            yield
        finally:
            self.is_optional = before

    def planned(self, plan: Callable[[], T], kinds: tuple[NeedKind, ...] = EVERY_NEED) -> T:
        """Plans, and meets the needs of these kinds, until none of them is left. Copies are always made."""
        with warnings_not_repeated() as next_round:
            while True:
                self.unmet.clear()
                try:
                    result = plan()
                    if not any(map(self._meet, kinds)):
                        return result
                except BlockedError:
                    if not any(map(self._meet, ("copy", *kinds))):
                        raise
                next_round()

    def _meet(self, kind: NeedKind) -> bool:
        """Gives whether there was anything to do."""
        needs = {key: need for key, need in self.unmet.items() if need.kind == kind}
        for key, need in needs.items():
            try:
                self._outcomes[key] = need.meet(need.optional)
            except (UnavailableError, BrokenModelError) as error:
                self._outcomes[key] = error
                if not need.optional:  # the plan says whether it can do without, before more is downloaded
                    break
        return bool(needs)

"""One target, checked against a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    cell: str
    target: str
    measured: str = "-"
    met: bool | None = None  # None where a figure is missing.

    @property
    def word(self) -> str:
        return {True: "met", False: "missed", None: "not measured"}[self.met]

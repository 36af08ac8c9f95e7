"""Markdown tables, and the parts of a page that a run fills in."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from .results import BenchError

PART = re.compile(r"(<!-- bench:([a-z-]+) -->\n).*?(<!-- bench:end -->)", re.DOTALL)


def table(header: list[str], rows: Iterable[list[str]], align: str = "--:") -> str:
    def line(entries: list[str]) -> str:
        return "| " + " | ".join(entry.replace("|", "\\|") for entry in entries) + " |"

    rule = "|---|" + f"{align}|" * (len(header) - 1)
    return "\n".join([line(header), rule, *map(line, rows)])


def fill(page: Path, parts: Mapping[str, str]) -> None:
    """Replaces what stands between each `<!-- bench:NAME -->` and the next `<!-- bench:end -->`."""

    def filled(match: re.Match[str]) -> str:
        begin, name, end = match.groups()
        if name not in parts:
            raise BenchError(f"{page} asks for {name!r}, which is none of {', '.join(parts)}")
        return f"{begin}\n{parts[name].strip()}\n\n{end}"

    page.write_text(PART.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")

"""What a batch tells its user: manifests' paths on standard output, and the rest on error."""

import sys
import textwrap
from collections import Counter

from tqdm import tqdm

from ..core.errors import printable
from .deliveries import Delivered
from .status import BAD_INPUT, FAILED


def say(message: str) -> None:
    tqdm.write(printable(message), sys.stderr)


class Report:
    def __init__(self, total: int) -> None:
        self._total, self._counts, self._remarks = total, Counter[str](), list[str]()
        self._doing: dict[str, str] = {}
        # Shown only on a terminal.
        self._bar = tqdm(total=total, bar_format="{n}/{total} {elapsed}{postfix}", disable=None)

    def _count(self, outcome: str) -> str:
        self._counts[outcome] += 1
        self._bar.update()
        return f"[{self._counts.total()}/{self._total}]"

    def doing(self, server: str, what: str) -> None:
        self._doing[server] = printable(what)
        self._bar.set_postfix_str(" | ".join(filter(None, self._doing.values())))

    def delivered(self, label: str, render: Delivered, outcome: str = "rendered") -> None:
        outcome = "incomplete" if render.missing else outcome
        self._remarks += [f"incomplete: {label}: {note}" for note in render.missing]
        say(f"{self._count(outcome)} {label}: {outcome}")
        tqdm.write(str(render.path), sys.stdout)
        sys.stdout.flush()
        if render.suspects:
            self._remarks.append(f"listen to {render.path.parent}: {', '.join(render.suspects)}")

    def invalid(self, fault: str) -> None:
        say(f"{self._count('invalid')} {fault}")
        self._remarks.append(f"invalid: {fault.splitlines()[0]}")

    def failed(self, label: str, fault: str) -> None:
        say(f"{self._count('failed')} {label} failed:\n{textwrap.indent(fault, '  ')}")
        self._remarks.append(f"failed: {label}: {fault.splitlines()[0]}")

    def close(self) -> int:
        """Print the summary, and give the exit status."""
        self._bar.close()
        counts = self._counts + Counter({"left to do": self._total - self._counts.total()})
        say(", ".join(f"{count} {outcome}" for outcome, count in counts.items()) + ".")
        for remark in self._remarks:
            say(f"  {remark}")
        has_failed = counts["failed"] or counts["incomplete"]
        return FAILED if has_failed else BAD_INPUT if counts["invalid"] else 0

import time
from collections.abc import Callable


def best_of(rounds: int, work: Callable[[], object]) -> float:
    """The seconds of the quickest round."""

    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(rounds))

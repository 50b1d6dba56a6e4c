"""Multithreading of torch's work on the CPU, without changing numerical results."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

MAX_CORE_COUNT = 8
"""More threads would only contend for the GIL."""
_INITIAL_THREAD_COUNT = torch.get_num_threads()


@contextmanager
def use_cpu_threads(thread_count: int) -> Iterator[None]:
    """Set torch's number of intra-op threads, and restore it on exit.

    Args:
        thread_count: 0 keeps the current number.
    """
    previous_count = torch.get_num_threads()
    torch.set_num_threads(thread_count or previous_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def run_in_thread_pool[T](process_item: Callable[[T], None], items: Sequence[T]) -> None:
    """Process items in a thread pool, without gradients.

    Unlike with torch's intra-op threads, the result does not depend on the number of cores.

    Args:
        process_item: Called once for each item, possibly from several threads at a time.
        items: Independent units of work.
    """

    def process_without_gradients(item: T) -> None:
        with torch.no_grad():
            process_item(item)

    with use_cpu_threads(1):
        if len(items) == 1:
            return process_without_gradients(items[0])
        with ThreadPoolExecutor(get_core_count()) as executor:
            list(executor.map(process_without_gradients, items))


def get_core_count() -> int:
    """Return the number of threads for one study. A batch limits it to 1 in its workers, as it does torch's."""
    return min(_INITIAL_THREAD_COUNT, MAX_CORE_COUNT)

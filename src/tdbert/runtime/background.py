"""Reading and writing in other threads, while this one runs the model and can be interrupted by Ctrl+C.

Those threads copy this one's context variables, so that `option()` writes `--seed` or `seed` as it does here.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Semaphore
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, none of which may be `None`, while another thread fetches the next."""
    with ThreadPoolExecutor(1) as pool:
        context, fetch = copy_context(), partial(next, items, None)
        upcoming = pool.submit(context.run, fetch)
        while (item := upcoming.result()) is not None:
            upcoming = pool.submit(context.run, fetch)
            yield item


def write_behind(write: Callable[[Iterator[Item]], None], items: Iterable[Item]) -> None:
    """Call `write` in another thread, on items that are made in this one. An error in either thread stops both."""
    handed: SimpleQueue[Item | None] = SimpleQueue()
    room = Semaphore(1)

    def received() -> Iterator[Item]:
        while (item := handed.get()) is not None:
            room.release()
            yield item

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(copy_context().run, write, received())
        writing.add_done_callback(lambda _: room.release())
        try:
            for item in items:
                room.acquire()
                if writing.done():
                    break
                handed.put(item)
        finally:
            handed.put(None)
    writing.result()

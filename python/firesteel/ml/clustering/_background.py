"""Waits for a fit in a way that Ctrl-C can end.

A signal's handler runs on the main thread. If that thread is inside a call to the JVM, PySpark's
handler cannot cancel jobs, since it needs the same connection. Py4J then drops the connection, and
with it the thread's job group, while the JVM carries on. So the fit has its own thread in the JVM,
a second Python thread makes the calls that block, and the caller waits only in Python.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Callable, Iterator, Optional

from firesteel.ml.clustering._progress import FitProgress, Listener

_Call = Callable[[], Any]


def run(fit: Any, listener: Optional[Listener]) -> Any:
    """Return the result of the JVM's `BackgroundFit`. Any exception on this thread ends the fit."""

    def progress_after(step: _Call) -> Optional[FitProgress]:
        step()
        if (progress := fit.awaitProgress()) is None:
            return None
        values = {it.name: getattr(progress, it.name)() for it in fields(FitProgress)[:-1]}
        return FitProgress(**values, _text=progress.toString())

    with _interruptible_calls() as call:
        try:
            progress = call(lambda: progress_after(fit.start))
            while listener is not None and progress is not None:
                listener(progress)
                progress = call(lambda: progress_after(fit.resume))
            return call(fit.result)
        finally:
            call(fit.close)


@contextmanager
def _interruptible_calls() -> Iterator[Callable[[_Call], Any]]:
    if threading.current_thread() is not threading.main_thread():
        yield lambda function: function()
        return
    # After Ctrl-C, one thread is still blocked in the JVM, so a second must close the fit.
    pool = ThreadPoolExecutor(2, "firesteel")
    try:
        yield lambda function: pool.submit(function).result()
    finally:
        pool.shutdown(wait=False)

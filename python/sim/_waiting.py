"""Waiting for the library's threads: passing on their messages, showing their progress, and stopping them."""

import logging
import sys
import threading
import time
import warnings
from types import FrameType
from typing import Any

from . import _native
from ._errors import SimWarning
from ._values import as_count

MAX_THREADS = 4096
#: Work that ends sooner shows no progress.
QUIET_SECONDS = 0.5
#: A notebook sends each line to the browser.
SECONDS_BETWEEN_LINES = 0.2
BAR_WIDTH = 24

log = logging.getLogger("sim")


class Worker:
    """Threads that hold one job or case."""

    def __init__(self, threads: int | None) -> None:
        self.native = _native.Worker(0 if threads is None else as_count("threads", threads, 1, MAX_THREADS))

    def finish(self, task: _native.Task, progress: bool | None = False) -> Any:
        """The task's result. After Ctrl-C it waits for the work to stop, unless there is another."""
        bar = None
        try:
            while not task.wait():
                bar = bar or Bar(progress)
                self.pass_on_messages(bar)
                bar.show(task.progress())
        except BaseException:
            task.stop()
            while not task.wait():
                pass
            raise
        finally:
            if bar:
                bar.clear()
        self.pass_on_messages(None)
        return task.result()

    def pass_on_messages(self, bar: "Bar | None") -> None:
        for text, is_warning in dict.fromkeys(self.native.messages()):
            if bar:
                bar.clear()
            if is_warning:
                warnings.warn(text, SimWarning, stacklevel=callers_level())
            else:
                log.info("%s", text)


def callers_level() -> int:
    """How far up from the calling function the user's code is."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return level


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, and this the thread whose line it shows."""
    is_shown = type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr and sys.stderr.isatty()
    return bool(is_shown) and threading.current_thread() is threading.main_thread()


class Bar:
    """A line on standard error that is redrawn, as terminals and notebooks both allow."""

    def __init__(self, is_wanted: bool | None) -> None:
        self.is_wanted = is_watched() if is_wanted is None else is_wanted
        self.due = time.monotonic() + QUIET_SECONDS
        self.first: tuple[float, float] | None = None
        self.width = 0

    def show(self, progress: tuple[int, float, float] | None) -> None:
        if not (self.is_wanted and progress):
            return
        (step, reached, share), now = progress, time.monotonic()
        began, first_share = self.first = self.first or (now, share)
        if now < self.due:
            return
        self.due = now + SECONDS_BETWEEN_LINES
        line = f"[{'#' * int(BAR_WIDTH * share):{BAR_WIDTH}}] {int(100 * share):3}%  step {step}  t = {reached:.6g}"
        if share > first_share:
            line += f"  {(now - began) * (1 - share) / (share - first_share):.0f} s left"
        print("\r" + line.ljust(self.width), end="", file=sys.stderr, flush=True)
        self.width = len(line)

    def clear(self) -> None:
        if self.width:
            print("\r" + " " * self.width + "\r", end="", file=sys.stderr, flush=True)
            self.width = 0

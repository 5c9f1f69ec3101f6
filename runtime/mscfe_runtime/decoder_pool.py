"""Decode in child processes, so that a file that crashes or hangs a decoder costs only its own result."""

import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress

from mscfe_runtime.errors import MscfeError, PictureError
from mscfe_runtime.views import Plan, Views

TIME_LIMIT = 120  # seconds for one file
# Not multiprocessing, which would import the caller's script again. -P keeps the current folder, which
# may hold evidence, off the import path.
WORKER_COMMAND = [sys.executable, "-P", "-m", "mscfe_runtime.decoder_worker"]
PIPE_ERRORS = (EOFError, OSError, ValueError, pickle.UnpicklingError)


class Child:
    """One process. It gets the next file while it works on the last, so that it never waits for this one."""

    def __init__(self) -> None:
        # In a group of its own it does not see Ctrl-C, which would look like a crash. In a session of its
        # own, Linux would schedule it as a rival program, and leave cores idle.
        self._process = subprocess.Popen(WORKER_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self._ready = False
        self.stopped = False

    def decode(self, data: bytes, plan: Plan) -> Views | PictureError | None:
        """None if the process ended through no fault of this file."""
        began = time.monotonic()
        try:
            with self._sending:
                self._send(data, plan)
                self._receiving.acquire()  # before the next file is sent, so that answers keep their order
            try:
                return self._receive(began)
            finally:
                self._receiving.release()
        except BaseException:
            self.stop()  # an answer left in the pipe would be taken for the next file's
            raise

    def _send(self, data: bytes, plan: Plan) -> None:
        assert self._process.stdin
        if not self._receiving.locked() and self._process.poll() is not None:  # it died while idle
            self.stop()
        with suppress(*PIPE_ERRORS):  # reading the answer shows whose fault it was
            pickle.dump((data, plan, TIME_LIMIT), self._process.stdin)
            self._process.stdin.flush()

    def _receive(self, began: float) -> Views | PictureError | None:
        assert self._process.stdout
        with suppress(*PIPE_ERRORS):
            self._ready = self._ready or bool(self._process.stdout.read(1))
            return pickle.load(self._process.stdout)
        if self.stopped:
            return None
        self.stop()
        if not self._ready:
            raise MscfeError("the decoder process does not start; reinstall MSCFE")
        timed_out = self._process.returncode == 1 and time.monotonic() - began >= TIME_LIMIT
        cause = f"took over {TIME_LIMIT} seconds" if timed_out else "crashed or ran out of memory"
        return PictureError(f"the decoder {cause}")

    def stop(self) -> None:
        self.stopped = True
        with suppress(OSError), self._process:
            self._process.kill()


class DecoderPool:
    """Children start when they are needed, and again after they die."""

    def __init__(self, size: int) -> None:
        self.capacity = 2 * size
        self._children = {0: Child()}  # it gets ready while the model loads
        self._loads = [0] * size
        self._room = threading.Semaphore(self.capacity)
        self._lock = threading.Lock()
        self._closed = False

    def decode(self, data: bytes, plan: Plan) -> Views:
        with self._room:
            while (answer := self._attempt(data, plan)) is None:
                pass
        if isinstance(answer, PictureError):
            raise answer
        return answer

    def _attempt(self, data: bytes, plan: Plan) -> Views | PictureError | None:
        with self._lock:
            if self._closed:
                raise MscfeError("the model has been closed")
            place = self._loads.index(min(self._loads))
            if place not in self._children or self._children[place].stopped:
                self._children[place] = Child()
            child = self._children[place]
            self._loads[place] += 1
        try:
            return child.decode(data, plan)
        finally:
            with self._lock:
                self._loads[place] -= 1

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for child in self._children.values():
            child.stop()

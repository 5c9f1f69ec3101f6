import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from mscfe_runtime import Localizer, MscfeError, PictureError, decoder_pool
from mscfe_runtime.decoder_pool import DecoderPool
from mscfe_runtime.views import Plan
from tests.helpers import encode, picture

PLAN = Plan(((192, 128),))
FRAIL_WORKER = """
import ctypes, os
from mscfe_runtime import decoder_worker as worker
real = worker.make_views
faults = {b"crash": lambda: os._exit(139), b"hang": lambda: ctypes.PyDLL(None).sleep(60)}  # it keeps the GIL
worker.make_views = lambda data, plan: faults[data]() if data in faults else real(data, plan)
worker.serve()
"""


@pytest.fixture
def frail(monkeypatch):
    monkeypatch.setattr(decoder_pool, "WORKER_COMMAND", [sys.executable, "-c", FRAIL_WORKER])


@pytest.mark.usefixtures("frail")
@pytest.mark.parametrize(("fault", "words"), [(b"crash", "crashed"), (b"hang", "took over 2 seconds")])
def test_a_dying_decoder_costs_one_result(red_model, monkeypatch, fault, words):
    monkeypatch.setattr(decoder_pool, "TIME_LIMIT", 2)
    with Localizer(red_model, workers=1) as localizer:
        failure, result = localizer.stream([fault, encode(picture(box=(10, 20, 60, 40)))])
    assert words in failure.reason
    assert result.score == 1


@pytest.mark.usefixtures("frail")
@pytest.mark.parametrize("size", [1, 3])
def test_each_file_gets_its_own_answer_among_crashes(size):
    rng = random.Random(size)
    widths = rng.sample([None] * 5 + list(range(100, 160)), 65)
    # Some files are larger than a pipe, so that a crash can catch them half sent.
    files = [encode(picture((w, 90))) + bytes(rng.choice([0, 2 << 20])) if w else b"crash" for w in widths]

    def width_of(data):
        try:
            return pool.decode(data, PLAN).size[0]
        except PictureError:
            return None

    with closing(DecoderPool(size)) as pool, ThreadPoolExecutor(8) as threads:
        assert list(threads.map(width_of, files)) == widths


def test_a_decoder_killed_while_idle_costs_nothing_and_none_outlives_the_pool():
    others = set(psutil.Process().children())
    with closing(DecoderPool(2)) as pool:
        pool.decode(encode(picture()), PLAN)
        (child,) = set(psutil.Process().children()) - others
        child.kill()
        child.wait()
        assert pool.decode(encode(picture()), PLAN).size == (192, 128)
    with pytest.raises(MscfeError, match="closed"):
        pool.decode(encode(picture()), PLAN)
    assert set(psutil.Process().children()) <= others


def test_a_decoder_that_cannot_start_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr(decoder_pool, "WORKER_COMMAND", [sys.executable, "-c", "pass"])
    with closing(DecoderPool(1)) as pool, pytest.raises(MscfeError, match="does not start"):
        pool.decode(encode(picture()), PLAN)

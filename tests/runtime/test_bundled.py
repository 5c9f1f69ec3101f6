import shutil

import pytest

from mscfe_runtime import Localizer
from mscfe_runtime.bundled import BUNDLED_CHECKPOINT, BUNDLED_GRAPH, BUNDLED_INT8_GRAPH
from mscfe_runtime.decode import read_pixels
from mscfe_runtime.errors import ModelError
from mscfe_runtime.metrics import overlap
from tests.helpers import DATA, SPLICED, UNTOUCHED


@pytest.mark.parametrize(("engine", "precision"), [(None, "int8"), (BUNDLED_GRAPH, "fp32")])
def test_the_examples_are_told_apart_and_localized(engine, precision):
    with Localizer(engine) as localizer:
        assert localizer.description["precision"] == precision
        for path, result in zip(SPLICED, localizer.stream(SPLICED), strict=True):
            assert result.verdict == "indicators"
            assert overlap(result.mask, read_pixels(DATA / f"{path.stem}_mask.png")[..., 0] > 127).f1 > 0.8
        assert [result.verdict for result in localizer.stream(UNTOUCHED)] == ["no_indicators"] * 2
        assert localizer.info.standard.photos >= 1000
        assert localizer.info.thorough
        assert localizer.info.close_look
        assert localizer.info.overviews


def test_a_crude_splice_is_found_and_localized():
    with Localizer() as localizer:
        result = localizer.localize(DATA / "flying_saucer.jpg")
    assert result.verdict == "indicators"
    assert overlap(result.marked(), read_pixels(DATA / "flying_saucer_mask.png")[..., 0] > 127).f1 > 0.8


def test_the_weights_are_stored_once():
    assert sum(path.stat().st_size for path in BUNDLED_GRAPH.parent.iterdir()) < 32 * 2**20
    for graph in (BUNDLED_GRAPH, BUNDLED_INT8_GRAPH):
        assert graph.stat().st_size < 2**19
        assert b".py" not in graph.read_bytes()


def test_damaged_weights_are_noticed(tmp_path):
    shutil.copy(BUNDLED_GRAPH, tmp_path)
    (tmp_path / BUNDLED_CHECKPOINT.name).write_bytes(BUNDLED_CHECKPOINT.read_bytes()[:-4] + b"oops")
    with pytest.raises(ModelError, match="is not the file that"):
        Localizer(tmp_path / BUNDLED_GRAPH.name)

"""Pixel F1 of the bundled model's FP16 export, with every FP16 value really rounded. It needs no GPU.

The close look is left out, since it keeps the outlines that F1 measures.

python benchmarks/half_rounding.py DATASET...
"""

from pathlib import Path

import click
import numpy as np

from mscfe_core.checkpoint import load_checkpoint
from mscfe_export.check import literally
from mscfe_export.half import to_half
from mscfe_export.linking import fill_weights
from mscfe_export.trace import fuse
from mscfe_runtime.bundled import BUNDLED_CHECKPOINT, BUNDLED_GRAPH
from mscfe_runtime.commands.base import EXISTING_FOLDER
from mscfe_runtime.cores import usable_cores
from mscfe_runtime.datasets import read_splices
from mscfe_runtime.engine import HEAT
from mscfe_runtime.evaluation import evaluate
from mscfe_runtime.interpret import interpret
from mscfe_runtime.overview import consult
from mscfe_runtime.predictions import Prediction
from mscfe_runtime.views import Plan, make_views


@click.command()
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=EXISTING_FOLDER)
def main(datasets: tuple[Path, ...]) -> None:
    """Compare with what `mscfe-eval` gives for the FP32 graph."""
    network, info = load_checkpoint(BUNDLED_CHECKPOINT)
    run = literally(to_half(fuse(fill_weights(BUNDLED_GRAPH, network)), emulate=True))

    def infer(picture: np.ndarray) -> np.ndarray:
        return run(picture[None])[HEAT][0]

    def predict(path: Path) -> Prediction:
        views = make_views(path.read_bytes(), Plan(info.buckets))
        heat = consult(views.whole, infer(views.whole), info, infer)
        result = interpret(views, heat, None, 0, info.threshold())
        return Prediction(result.score, result.verdict, result.stretched)

    for dataset in datasets:
        evaluation = evaluate(predict, read_splices(dataset), usable_cores(), lambda: None)
        click.echo(f"{dataset.name}: F1 {evaluation.figures()['f1']:.4f}")


if __name__ == "__main__":
    main()

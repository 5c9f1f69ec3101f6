"""mscfe calibrate"""

import math
from dataclasses import replace
from pathlib import Path

import click

from mscfe_core.commands import options
from mscfe_runtime.commands import base
from mscfe_runtime.commands.progress import Progress
from mscfe_runtime.datasets import Labelled, list_pictures, read_dataset
from mscfe_runtime.errors import InputError
from mscfe_runtime.evaluation import evaluate, fit_calibration
from mscfe_runtime.extras import needs_extra
from mscfe_runtime.files import replacing
from mscfe_runtime.localizer import Localizer
from mscfe_runtime.metrics import describe_rate
from mscfe_runtime.predictions import from_model

SAME_WEIGHTS = 0.05  # in logits of the known answer; it leaves room for rounding to FP16


@click.command(cls=base.Command)
@click.argument("checkpoint", type=base.EXISTING_FILE)
@options.photos
@click.option("--out", type=base.NEW_FILE, required=True, help="The calibrated .safetensors file to write.")
@click.option("--rate", type=click.FloatRange(0, 0.5), default=0.02, show_default=True, help="False alarms to allow.")
@click.option("--held-back", is_flag=True, help="Use only the photos that mscfe-train holds back.")
@click.option("--limit", type=click.IntRange(1), help="Use at most this many photos of each folder.")
@click.option("--measure", type=base.EXISTING_FOLDER, multiple=True, help="A data set whose rates the model records.")
@click.option("--thorough", is_flag=True, help="Set the thorough pass's threshold, and keep the standard one.")
@click.option("--engine", type=base.EXISTING_FILE, help="Score with this export of CHECKPOINT, such as its INT8 graph.")
@base.device_option
def calibrate(
    checkpoint: Path,
    photos: tuple[Path, ...],
    out: Path,
    rate: float,
    held_back: bool,
    limit: int | None,
    measure: tuple[Path, ...],
    thorough: bool,
    engine: Path | None,
    device: str | None,
) -> None:
    """Set a checkpoint's threshold on untouched PHOTOS that it never trained on, and store it in FP16."""
    options.check_new_checkpoint(out)
    if thorough and measure:
        raise click.UsageError("--measure records the standard pass, so it does not go with --thorough")
    with needs_extra("train"):
        from mscfe_core.checkpoint import load_checkpoint, save_checkpoint
        from mscfe_core.data.photos import is_held_back

    groups = ([path for path in list_pictures(folder) if not held_back or is_held_back(path)] for folder in photos)
    untouched = [Labelled(path, None) for group in groups for path in group[:limit]]
    datasets = [(folder.resolve().name, read_dataset(folder)) for folder in measure]
    network, info = load_checkpoint(checkpoint)
    with replacing(out) as draft, Progress() as progress:
        save_checkpoint(draft, network, info, half=True)  # the threshold must fit the rounded weights
        with Localizer(engine or draft, device=device, thorough=thorough) as localizer:
            answers = zip(localizer.info.known_answer, info.known_answer, strict=False)
            gap = max((abs(theirs - own) for theirs, own in answers), default=math.inf)
            same_looks = (localizer.info.close_look, localizer.info.overviews) == (info.close_look, info.overviews)
            if engine and (gap > SAME_WEIGHTS or not same_looks):
                raise InputError(f"{engine} was not exported from {checkpoint}")
            evaluation = evaluate(from_model(localizer), untouched, localizer.concurrency, progress.advance)
        if thorough:
            # Small pictures get no tiles, and must not raise more false alarms than in the standard pass.
            calibration = fit_calibration(evaluation, rate, floor=info.threshold())
            info = replace(info, thorough=calibration)
        else:
            calibration = fit_calibration(evaluation, rate)
            with Localizer(engine or draft, device=device, threshold=calibration.threshold) as localizer:
                measured = [
                    evaluate(from_model(localizer), pictures, localizer.concurrency, progress.advance).measurement(n)
                    for n, pictures in datasets
                ]
            info = replace(info, standard=calibration, measurements=tuple(measured))
        save_checkpoint(draft, network, info, half=True)
    for problem in evaluation.left_out:
        click.echo(f"Left out: {base.for_terminal(problem)}", err=True)
    reached = describe_rate(calibration.false_alarms, calibration.photos)
    click.echo(f"Threshold {calibration.threshold}, reached by {reached}. Wrote {out}")

"""Fit a training schedule to a number of minutes, and carry it out in short steps with small files."""

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mscfe_core.checkpoint import load_checkpoint, save_checkpoint
from mscfe_core.config import Config
from mscfe_core.training.run import Run, train

TRIAL_MINUTES = 0.75
PART_BYTES = 15 * 2**20


def take_step(run: Run, total_minutes: float, report: Callable[[str], None]) -> bool:
    """Go on for `run.minutes`. The first step fixes the schedule. True once that has ended."""
    began = time.monotonic()
    plan = run.out / "plan.json"
    if not plan.exists():
        planned = _plan(run, total_minutes, report)
        run.out.mkdir(parents=True, exist_ok=True)
        plan.write_text(planned.model_dump_json())
    config = Config.model_validate_json(plan.read_bytes())
    left = run.minutes - (time.monotonic() - began) / 60
    return train(replace(run, config=config, resume=run.state_path.exists(), minutes=left), report)


def _plan(run: Run, total_minutes: float, report: Callable[[str], None]) -> Config:
    """A trial, whose weights are thrown away, gives this machine's speed."""
    minutes = min(TRIAL_MINUTES, total_minutes / 10, run.minutes / 2)
    with tempfile.TemporaryDirectory() as scratch:
        trial = replace(run, out=Path(scratch), minutes=minutes, validation=None)
        train(trial, lambda _: None)
        speed = json.loads(trial.log_path.read_bytes().splitlines()[-1])["samples_per_second"]
    samples = max(1, round(60 * (total_minutes - minutes) * speed))
    report(f"At {speed} samples a second, the schedule has {samples:,} samples.")
    training = run.config.training.model_copy(update={"epochs": 1, "epoch_samples": samples})
    return run.config.model_copy(update={"training": training})


def write_parts(model: Path, folder: Path) -> None:
    """The model in FP16, cut into files that give it back when joined in the order of their names."""
    with tempfile.TemporaryDirectory() as scratch:
        save_checkpoint(whole := Path(scratch, model.name), *load_checkpoint(model), half=True)
        data = whole.read_bytes()
    folder.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, len(data), PART_BYTES)):
        (folder / f"{model.name}.{number:02}").write_bytes(data[start : start + PART_BYTES])

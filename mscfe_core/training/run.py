"""A training run in a folder: start or resume, report, validate, save."""

import hashlib
import json
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import torch
from pydantic import ValidationError
from torch.utils.data import DataLoader

from mscfe_core.checkpoint import (
    load_checkpoint,
    read_header,
    read_tensors,
    save_checkpoint,
    uncalibrated,
    write_tensors,
)
from mscfe_core.config import Config
from mscfe_core.data.batches import Batches
from mscfe_core.data.sample import SampleSource
from mscfe_core.network.model import Mscfe
from mscfe_core.training.schedule import Schedule
from mscfe_core.training.trainer import Trainer
from mscfe_core.training.validation import validate
from mscfe_runtime.cores import usable_cores
from mscfe_runtime.errors import InputError

STATE_FORMAT = 1
REPORT_SECONDS = 30
SAVE_SECONDS = 300


class Hardware(TypedDict):
    device: str
    mixed: bool
    workers: int


def hardware(device: str | None, mixed: bool | None = None, workers: int | None = None) -> Hardware:
    """What is not given suits the device: a GPU trains in mixed precision while the cores make samples."""
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if device == "cuda" and not on_gpu:
        raise InputError("PyTorch finds no CUDA device")
    return {
        "device": "cuda" if on_gpu else "cpu",
        "mixed": on_gpu if mixed is None else mixed,
        "workers": (usable_cores() - 1) * on_gpu if workers is None else workers,
    }


@dataclass(frozen=True)
class Run:
    config: Config
    training: SampleSource
    validation: SampleSource | None
    out: Path
    seed: int = 0
    init: Path | None = None
    resume: bool = False
    minutes: float = math.inf
    device: str = "cpu"
    mixed: bool = False
    workers: int = 0
    validation_samples: int = 128

    @property
    def state_path(self) -> Path:
        return self.out / "state.safetensors"

    @property
    def model_path(self) -> Path:
        return self.out / "model.safetensors"

    @property
    def log_path(self) -> Path:
        return self.out / "log.jsonl"

    def identity(self) -> dict[str, str]:
        """What a resumed run must share with the run that it continues."""
        return {
            "format": str(STATE_FORMAT),
            "preset": self.config.model_dump_json(),
            "seed": str(self.seed),
            "data": hashlib.sha256(json.dumps(self.training.names()).encode()).hexdigest(),
        }


def train(run: Run, report: Callable[[str], None]) -> bool:
    """Train until the schedule ends, time runs out or a signal arrives. True if the schedule ended."""
    deadline = time.monotonic() + 60 * run.minutes
    trainer = _start(run)
    settings = run.config.training
    schedule = Schedule(settings, len(run.training))
    info = uncalibrated(run.config.network, _has_overview(run))
    loader = DataLoader(
        Batches(run.training, settings.crops, settings.batch_size, run.seed),
        batch_size=None,
        sampler=range(trainer.step, schedule.steps),
        num_workers=run.workers,
        pin_memory=trainer.device.type == "cuda",
    )
    losses = []
    reported = saved = time.monotonic()
    with _stop_requests() as stop:
        for pictures, masks in loader:
            losses.append(trainer.learn(pictures, masks, schedule.factor(trainer.step)))
            now = time.monotonic()
            stopping = stop.is_set() or now >= deadline
            checking = stopping or trainer.step % schedule.epoch_steps == 0
            if checking or now - saved > SAVE_SECONDS:
                save_checkpoint(run.model_path, trainer.average, info)
                write_tensors(run.state_path, trainer.state(), run.identity())
                saved = now
            if checking or now - reported > REPORT_SECONDS:
                figures = {
                    "loss": round(sum(losses) / len(losses), 4),
                    "samples_per_second": round(len(losses) * settings.batch_size / (now - reported), 1),
                    **(_validate(run, trainer.average) if checking and not stop.is_set() else {}),
                }
                with run.log_path.open("a", encoding="utf-8") as log:
                    log.write(json.dumps({"step": trainer.step, **figures}) + "\n")
                report(f"step {trainer.step}/{schedule.steps}  " + "  ".join(f"{k} {v}" for k, v in figures.items()))
                losses, reported = [], time.monotonic()
            if stopping:
                break
    return trainer.step >= schedule.steps


def _start(run: Run) -> Trainer:
    torch.manual_seed(run.seed)
    network = Mscfe(run.config.network)
    trainer_for = (run.config.training, torch.device(run.device), run.mixed)
    if run.resume:
        tensors, identity = read_tensors(run.state_path)
        with suppress(KeyError, ValidationError):  # a setting that the stored preset lacks has its default
            identity["preset"] = Config.model_validate_json(identity["preset"]).model_dump_json()
        if changed := [name for name, value in run.identity().items() if identity.get(name) != value]:
            raise InputError(f"cannot resume {run.out} with another {' and '.join(changed)}")
        trainer = Trainer(network, *trainer_for)
        trainer.restore(tensors)
        return trainer
    if run.state_path.exists() or run.model_path.exists():
        raise InputError(f"{run.out} holds an earlier run. Add --resume, or choose another folder")
    if run.init:
        try:
            network.load_state_dict(load_checkpoint(run.init).network.state_dict())
        except RuntimeError as error:
            raise InputError(f"{run.init} holds another network than the preset describes") from error
    else:
        network.load_pretrained()
    run.out.mkdir(parents=True, exist_ok=True)
    return Trainer(network, *trainer_for)


def _has_overview(run: Run) -> bool:
    """A model keeps the overview of the one that it starts from."""
    earlier = run.model_path if run.resume and run.model_path.exists() else run.init
    return bool(earlier and read_header(earlier).info.overviews)


def _validate(run: Run, network: Mscfe) -> dict[str, float]:
    if run.validation is None:
        return {}
    settings = run.config.training
    batches = Batches(run.validation, settings.crops, settings.batch_size, seed=0)
    return validate(network, (batches[i] for i in range(math.ceil(run.validation_samples / settings.batch_size))))


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that the step under way ends and is saved."""
    stop = threading.Event()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

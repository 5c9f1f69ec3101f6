"""Checkpoints: safetensors files that hold weights, the network's configuration and the model's metadata."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from mscfe_core.config import NetworkConfig
from mscfe_core.network.model import Mscfe
from mscfe_runtime import known_answer
from mscfe_runtime.engine import HEAT
from mscfe_runtime.errors import ModelError
from mscfe_runtime.files import replacing
from mscfe_runtime.model_info import METADATA_KEY, ModelInfo

NETWORK_KEY = "network"


class Checkpoint(NamedTuple):
    network: Mscfe
    info: ModelInfo


class Header(NamedTuple):
    config: NetworkConfig
    info: ModelInfo


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(save({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, metadata))


@contextmanager
def _opened(path: Path) -> Iterator[safe_open]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path} cannot be read as a safetensors file: {error}") from error


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with _opened(path) as file:
        return {name: file.get_tensor(name).clone() for name in file.offset_keys()}, file.metadata() or {}


def uncalibrated(config: NetworkConfig, overview: bool = False) -> ModelInfo:
    overviews = tuple(map(config.overview_size, config.buckets)) if overview else ()
    return ModelInfo(config.buckets, close_look=True, overviews=overviews)


@torch.no_grad()
def save_checkpoint(path: Path, network: Mscfe, info: ModelInfo | None = None, half: bool = False) -> None:
    """Without `info` the model is uncalibrated. `half` stores the parameters in FP16."""
    network = copy.deepcopy(network).cpu().eval()
    tensors = network.state_dict()
    if half:  # BatchNorm's statistics can exceed FP16's range, so buffers keep their type
        tensors |= {name: parameter.half() for name, parameter in network.named_parameters()}
        network.load_state_dict(tensors)
    info = info or uncalibrated(network.config)
    heat = network.maps(torch.from_numpy(known_answer.question(info)))[HEAT]
    info = replace(info, known_answer=known_answer.summarize(heat.numpy()))
    write_tensors(path, tensors, {METADATA_KEY: info.to_json(), NETWORK_KEY: network.config.model_dump_json()})


def load_checkpoint(path: Path) -> Checkpoint:
    """The network in FP32 and in evaluation mode. Nothing is downloaded or unpickled."""
    config, info = read_header(path)
    tensors, _ = read_tensors(path)
    with _checking(path):
        network = Mscfe(config)
        network.load_state_dict(tensors)
    return Checkpoint(network.eval(), info)


def read_header(path: Path) -> Header:
    """What a checkpoint says of itself. Its weights are not read."""
    with _opened(path) as file:
        metadata = file.metadata() or {}
    with _checking(path):
        info = ModelInfo.from_json(metadata.get(METADATA_KEY))
        return Header(NetworkConfig.model_validate_json(metadata.get(NETWORK_KEY, "")), info)


@contextmanager
def _checking(path: Path) -> Iterator[None]:
    try:
        yield
    except (ModelError, ValidationError, RuntimeError) as error:
        raise ModelError(f"{path} is not a usable checkpoint: {error}") from error

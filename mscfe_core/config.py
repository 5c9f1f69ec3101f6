"""Presets: the YAML files that configure the network and its training."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from mscfe_runtime.errors import InputError
from mscfe_runtime.strict_yaml import UniqueKeyLoader

PRESETS = Path(__file__).parent / "presets"
MAX_ATTENTION_TOKENS = 4096
LEAST_SIDE = 64

PerScale = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]
Size = tuple[PositiveInt, PositiveInt]
Sizes = Annotated[tuple[Size, ...], Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SegformerSpec(Section):
    kind: Literal["segformer"] = "segformer"
    pretrained: str | None = None
    widths: PerScale
    depths: PerScale
    heads: PerScale
    reductions: PerScale
    mlp_ratio: PositiveInt

    @model_validator(mode="after")
    def _heads_divide_widths(self) -> Self:
        if any(width % heads for width, heads in zip(self.widths, self.heads, strict=True)):
            raise ValueError("each width must be a multiple of its number of heads")
        return self


class Dinov2Spec(Section):
    kind: Literal["dinov2"]
    pretrained: str | None = None
    widths: PerScale
    hidden_size: Annotated[int, Field(gt=0, multiple_of=64)]
    taps: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class NetworkConfig(Section):
    buckets: Sizes
    strides: PerScale
    rgb: Annotated[SegformerSpec | Dinov2Spec, Field(discriminator="kind")]
    noise_extractor: Literal["noiseprint", "residual"]
    noiseprint_weights: str | None = None
    noise: SegformerSpec
    fused_widths: PerScale
    experts: PositiveInt
    edge_width: PositiveInt
    folds: PerScale
    edge_per_scale: bool
    residual_masks: bool
    use_noise: bool = True
    use_csf: bool = True
    use_cdf: bool = True
    use_edges: bool = True

    @model_validator(mode="after")
    def _scales_fit(self) -> Self:
        steps = zip((2, *self.strides), self.strides, strict=False)
        if any(coarse % fine for fine, coarse in steps):
            raise ValueError("each stride must be even and a multiple of the one before")
        if self.rgb.kind == "dinov2" and any(16 % stride for stride in self.strides):
            raise ValueError("the strides of a dinov2 encoder must divide 16")
        self.check_sizes(self.buckets)
        return self

    @property
    def cells(self) -> list[int]:
        """The side, in pixels, of an attention token in each head."""
        return [stride * fold for stride, fold in zip(self.strides, self.folds, strict=True)]

    @property
    def size_step(self) -> int:
        return math.lcm(16, *self.cells)

    def overview_size(self, size: Size) -> Size:
        """Half of `size`, or the next larger size that the network takes."""
        width, height = (math.ceil(max(side / 2, LEAST_SIDE) / self.size_step) * self.size_step for side in size)
        return width, height

    def check_sizes(self, sizes: Sizes) -> None:
        """Refuse input sizes that the heads cannot fold, or whose attention would be too large."""
        multiple = self.size_step
        for width, height in sizes:
            if width % multiple or height % multiple or min(width, height) < LEAST_SIDE:
                raise ValueError(f"size {width}x{height}: sides must be multiples of {multiple}, {LEAST_SIDE} or more")
            if width * height > MAX_ATTENTION_TOKENS * min(self.cells) ** 2:
                raise ValueError(f"size {width}x{height} needs over {MAX_ATTENTION_TOKENS} attention tokens")


class TrainingConfig(Section):
    crops: Sizes
    batch_size: Annotated[int, Field(ge=2)]
    epochs: PositiveInt
    epoch_samples: PositiveInt | None
    learning_rate: PositiveFloat
    encoder_learning_rate: NonNegativeFloat
    frozen: tuple[str, ...] = ()
    weight_decay: NonNegativeFloat
    warmup_steps: NonNegativeInt
    schedule: Literal["constant", "linear", "halving"]
    halve_every: PositiveInt = 5
    average_decay: Annotated[float, Field(ge=0, lt=1)]
    mask_dice: NonNegativeFloat
    ranking: NonNegativeFloat = 0
    untouched_share: Share


class Config(Section):
    network: NetworkConfig
    training: TrainingConfig

    @model_validator(mode="after")
    def _crops_fit(self) -> Self:
        self.network.check_sizes(self.training.crops)
        return self


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_config(preset: str | Path) -> Config:
    """Read a built-in preset by name, or a YAML file. Its key `base` names a built-in preset to amend."""
    try:
        return Config.model_validate(_read(preset))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}".lstrip(": ") for e in error.errors())
        raise InputError(f"{preset}: {'; '.join(problems)}") from error


def _read(preset: str | Path) -> dict[str, Any]:
    path = PRESETS / f"{preset}.yaml" if preset in preset_names() else Path(preset)
    try:
        settings = yaml.load(path.read_bytes(), UniqueKeyLoader)
    except OSError as error:
        raise InputError(f"{preset}: {error.strerror}. Built-in presets: {', '.join(preset_names())}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{preset} is not valid YAML: {error}") from error
    if not isinstance(settings, dict):
        raise InputError(f"{preset} must hold the keys `network` and `training`, or `base`")
    base = settings.pop("base", None)
    if base is None:
        return settings
    if base not in preset_names():
        raise InputError(f"{preset}: `base` must be one of {', '.join(preset_names())}")
    return _amend(_read(base), settings)


def _amend(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("kind", base.get("kind")) != base.get("kind"):
        return changes
    return base | {key: _amend(base.get(key), value) for key, value in changes.items()}

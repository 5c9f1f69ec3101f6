"""mscfe balance"""

from pathlib import Path

import click

from mscfe_core.commands import options
from mscfe_runtime.commands import base
from mscfe_runtime.errors import InputError
from mscfe_runtime.extras import needs_extra


@click.command(cls=base.Command)
@click.argument("checkpoint", type=base.EXISTING_FILE)
@options.photos
@click.option("--out", type=base.NEW_FILE, required=True, help="The .safetensors file to write. It is uncalibrated.")
@click.option("--samples", type=click.IntRange(1), default=300, show_default=True, help="Splices to fit on.")
@click.option("--overview/--no-overview", default=None, help="Also look at half size. Default: as CHECKPOINT does.")
@options.coco
@options.object_masks
def balance(
    checkpoint: Path,
    photos: tuple[Path, ...],
    out: Path,
    samples: int,
    overview: bool | None,
    coco: Path | None,
    object_masks: tuple[Path, ...],
) -> None:
    """Widen or narrow a CHECKPOINT's masks for the best pixel F1 on splices of the held-back PHOTOS."""
    options.check_new_checkpoint(out)
    with needs_extra("train"):
        from mscfe_core.checkpoint import load_checkpoint, save_checkpoint, uncalibrated
        from mscfe_core.data.batches import Batches
        from mscfe_core.data.photos import find_photos
        from mscfe_core.data.sources import from_photos
        from mscfe_core.training import balance as balancing

    network, info = load_checkpoint(checkpoint)
    _, held_back = from_photos(find_photos(photos, object_masks, coco), untouched_share=0)
    if held_back is None:
        raise InputError("fewer than two of these photos are held back; add more")
    batches = Batches(held_back, info.buckets, batch_size=1, seed=0)
    shift, before, after = balancing.balance(network, (batches[i] for i in range(samples)))
    save_checkpoint(out, network, uncalibrated(network.config, bool(info.overviews) if overview is None else overview))
    click.echo(f"Logits moved by {shift:+g}: pixel F1 {before:.3f} before, {after:.3f} after.")
    click.echo(f"Wrote {base.for_terminal(str(out))}")

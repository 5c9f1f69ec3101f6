"""mscfe average"""

from pathlib import Path

import click

from mscfe_core.commands import options
from mscfe_runtime.commands import base
from mscfe_runtime.errors import InputError
from mscfe_runtime.extras import needs_extra


@click.command(cls=base.Command)
@click.argument("checkpoints", nargs=-1, required=True, type=base.EXISTING_FILE)
@click.option("--out", type=base.NEW_FILE, required=True, help="The .safetensors file to write. It is uncalibrated.")
def average(checkpoints: tuple[Path, ...], out: Path) -> None:
    """Average the weights of CHECKPOINTS that were trained on from one another."""
    options.check_new_checkpoint(out)
    with needs_extra("train"):
        from mscfe_core.checkpoint import load_checkpoint, save_checkpoint, uncalibrated

    mean, info = load_checkpoint(checkpoints[0])
    overview = bool(info.overviews)
    for count, path in enumerate(checkpoints[1:], 2):
        network, info = load_checkpoint(path)
        overview |= bool(info.overviews)
        if network.config != mean.config:
            raise InputError(f"{path} holds another network than {checkpoints[0]}")
        mean.move_toward(network, 1 / count)
    save_checkpoint(out, mean, uncalibrated(mean.config, overview))
    click.echo(f"Wrote {out}")

"""`uav-vloc train hardnet`."""

from pathlib import Path

import click

from uav_vloc.cli.common import PATH, check_output, say
from uav_vloc.errors import InputError
from uav_vloc.survey.extra import require


@click.command(context_settings={"show_default": True})
@click.argument("sources", metavar="PICTURE_OR_FOLDER...", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE.safetensors")
@click.option("--steps", default=5000, type=click.IntRange(1))
@click.option("--pairs", default=256, type=click.IntRange(2, 2048), help="In each step.")
def hardnet(sources: tuple[Path, ...], out: Path, steps: int, pairs: int) -> None:
    """Train a survey's HardNet descriptor on aerial photos or rasters.

    An interrupted run resumes from FILE.checkpoint.
    """
    require("kornia")
    from safetensors.torch import save

    from uav_vloc.files import replacing
    from uav_vloc.recordings.photos import list_photos
    from uav_vloc.train.hardnet import train_hardnet

    pictures = [p for each in sources for p in (list_photos(each) if each.is_dir() else [each])]
    if not pictures:
        raise InputError(f"{sources[0]}: holds no pictures")
    check_output(out, (".safetensors",), pictures)
    checkpoint = out.with_suffix(".checkpoint")
    network = train_hardnet(pictures, steps, pairs, checkpoint)
    with replacing(out) as draft:
        draft.write_bytes(save({k: v.contiguous() for k, v in network.state_dict().items()}))
    checkpoint.unlink(missing_ok=True)
    say(f"{out}: use it with survey --features hardnet --weights {out}")

"""manifest.json: how a run was made, and the hashes of what it wrote."""

import json
import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mscfe_runtime.errors import InputError
from mscfe_runtime.evidence.find import is_disk_image
from mscfe_runtime.files import SCRATCH, replacing, sha256_of
from mscfe_runtime.localizer import Analyser
from mscfe_runtime.run.settings import Settings

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SUMS = "SHA256SUMS"
LIBRARIES = ("mscfe", "numpy", "opencv-python-headless", "pillow", "pillow-heif", "simplejpeg", "imagecodecs")
DISK_LIBRARIES = ("pytsk3", "libewf-python")

Manifest = dict[str, Any]


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def begin(settings: Settings, localizer: Analyser) -> Manifest:
    libraries = LIBRARIES + (DISK_LIBRARIES if any(map(is_disk_image, settings.inputs)) else ())
    return {
        "format": FORMAT_VERSION,
        "case": settings.case,
        "examiner": settings.examiner,
        "inputs": [{"path": path, "absolute": str(Path(path).absolute())} for path in settings.inputs],
        "streamed": settings.stream is not None,
        "settings": {
            "thorough": settings.thorough,
            "threshold": localizer.threshold,
            "edges": settings.edges,
            "previews": settings.previews,
        },
        "engine": localizer.description,
        "calibration": localizer.calibration and asdict(localizer.calibration),
        "model": json.loads(localizer.info.to_json()),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in libraries}},
        "starts": [{"time": now(), "command": sys.argv, "system": platform.platform()}],
        "finished": None,
    }


def continued(earlier: Manifest, fresh: Manifest) -> Manifest:
    """The manifest of a resumed run. Whatever could change a row must be as it was."""
    changed = [part for part in ("case", "examiner", "inputs", "streamed", "model") if earlier[part] != fresh[part]]
    for part in ("settings", "engine", "versions"):
        changed += [
            f"{name} (was {earlier[part].get(name)})"
            for name, value in fresh[part].items()
            if earlier[part].get(name) != value
        ]
    if changed:
        raise InputError(f"cannot resume, because this differs from the first start: {', '.join(changed)}")
    return earlier | {"starts": earlier["starts"] + fresh["starts"]}


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT_VERSION:
            raise InputError(f"{folder} has format {manifest['format']}, which needs a newer MSCFE")
    except FileNotFoundError as error:
        raise InputError(f"{folder} is not the folder of a run: it has no {MANIFEST}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged") from error
    return manifest


def read_finished_manifest(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    if not manifest["finished"]:
        raise InputError(f"the run in {folder} is not finished. Finish it with --resume")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as partial:
        partial.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def list_outputs(folder: Path) -> Iterator[str]:
    """Every file that SHA256SUMS covers, relative to the folder."""
    for place, folders, names in os.walk(folder):
        folders.sort()
        prefix = "".join(f"{part}/" for part in Path(place).relative_to(folder).parts)
        for name in sorted(names):
            relative = prefix + name
            if relative not in (MANIFEST, SUMS) and not relative.startswith(SCRATCH):
                yield relative


def seal(folder: Path, manifest: Manifest) -> None:
    """Hash the outputs, and write the manifest that marks the run as finished."""
    with (folder / SUMS).open("w", encoding="utf-8", errors="surrogateescape", newline="\n") as sums:
        sums.writelines(f"{sha256_of(folder / name)}  {name}\n" for name in list_outputs(folder))
    write_manifest(folder, manifest | {"outputs": {SUMS: sha256_of(folder / SUMS)}})

"""Checkpoints that a method's authors released."""

from pathlib import Path
from typing import Any

from sr360.data.download import matches
from sr360.data.sources import LocalSource, obtain_all
from sr360.errors import FetchError, InputError
from sr360.plugins.dataset import Source
from sr360.plugins.method import Release, Variant
from sr360.store import Store


def releases(variant: Variant) -> list[Release]:
    """Those for its scale, and first any for its preset."""
    fitting = (release for release in variant.method.released if release.scale == variant.scale)
    return sorted(fitting, key=lambda release: release.preset != variant.preset)


def release_named_like(variant: Variant, path: Path) -> Release | None:
    named = [release for release in variant.method.released if matches(path.name, release.file)]
    if named and named[0].scale != variant.scale:
        raise InputError(f"{path} is named like the authors' file for ×{named[0].scale}, not ×{variant.scale}.")
    return named[0] if named else None


def record_of(release: Release) -> dict[str, Any]:
    return {"preset": release.preset, "dataset": release.trained_on, "degradation": release.degradation}


def fetch_release(variant: Variant, release: Release, store: Store) -> Path:
    patterns = [f"*{release.file}"] if "/drive/folders/" in release.address else []
    source = Source(address=release.address, files=patterns, licence=release.licence)
    local = LocalSource(variant.method.name, source, variant.method.folder, store, flag="--weights")
    obtain_all([local], store)
    found = [path for path in local.root.rglob("[!.]*") if matches(path.name, release.file)]
    if len(found) != 1:
        raise FetchError(
            f"{local.root} has {len(found)} files named {release.file}, not one. Name the right file with "
            f"--weights {variant.method.name}=PATH."
        )
    return found[0]

"""Training and validation images as arrays that the worker maps, so that it neither decodes nor holds them."""

from collections.abc import Sequence
from pathlib import Path

from sr360.console import map_with_progress
from sr360.data.degrade import make_inputs, reference
from sr360.data.panorama import Panorama
from sr360.files import digest, replacing
from sr360.images import read_image
from sr360.metrics.protocols import Protocol
from sr360.store import Store, is_whole
from sr360.worker.strips import pair_paths, write_columns


def make_training_set(panoramas: Sequence[Panorama], scale: int, protocol: Protocol, store: Store) -> Path:
    """A folder with these images alone, each pair named by its position. The folder's name is a key for them."""
    inputs = make_inputs(panoramas, scale, protocol, store)
    folder = store.path("arrays", digest([path.stem for path in inputs]))

    def make(index: int) -> None:
        small, large = pair_paths(folder, str(index))
        if not (is_whole(small) and is_whole(large)):
            with replacing(large) as large_draft, replacing(small) as small_draft:
                write_columns(small_draft, read_image(inputs[index]))
                write_columns(large_draft, reference(panoramas[index], scale))

    map_with_progress("Unpacking training images", make, range(len(panoramas)))
    return folder

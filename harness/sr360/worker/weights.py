"""The weights file: safetensors, with a record of how they were made. Reading the record needs no torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from sr360.errors import InputError
from sr360.files import replacing

FORMAT = 2
RECORD_KEY = "sr360"


def read_record(path: Path) -> dict[str, Any]:
    """Empty for a safetensors file that was made elsewhere."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record: dict[str, Any] = json.loads((file.metadata() or {}).get(RECORD_KEY, "{}"))
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} cannot be read as a safetensors file: {error}") from error
    if record.get("format", FORMAT) > FORMAT:
        raise InputError(f"{path} has weights format {record['format']}, which needs a newer sr360.")
    return record


def write_weights(path: Path, arrays: Mapping[str, NDArray[Any]], record: dict[str, Any]) -> None:
    metadata = {RECORD_KEY: json.dumps({"format": FORMAT} | record, separators=(",", ":"))}
    with replacing(path) as draft:
        draft.write_bytes(
            safetensors.numpy.save({key: np.array(array, order="C") for key, array in arrays.items()}, metadata)
        )

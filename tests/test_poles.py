"""ODA-SRN's shipped weights at the poles, where WS-PSNR would hide a fault."""

import numpy as np
from PIL import Image

CAP = round(1024 * 10 / 180)
# Rows of a 2048×1024 panorama, and the decibels by which they may fall below bicubic's.
LIMITS = {
    "north 10°": (slice(CAP), 0.5),
    "south 10°": (slice(-CAP, None), 0.5),
    "top row": (slice(1), 1.0),
    "bottom row": (slice(-1, None), 1.0),
}


def read(path):
    return np.asarray(Image.open(path).convert("RGB"))


def pooled_row_errors(paths, references):
    """The store names outputs by digest, so each is paired with the reference that it resembles most."""
    errors = {}
    for path in paths:
        output = read(path).astype(float)
        match = np.abs(references[:, ::16, ::16] - output[::16, ::16]).mean((1, 2, 3)).argmin()
        errors[match] = np.square(output - references[match]).mean((1, 2))
    assert len(errors) == len(paths) == len(references)
    return np.mean(list(errors.values()), axis=0)


def test_oda_srn_stays_close_to_bicubic_at_the_poles(harness, shared, store):
    folder = shared / "panoramas/test"
    references = np.stack([read(path) for path in sorted(folder.iterdir())])
    assert references.shape[1:] == (1024, 2048, 3)

    # Bicubic runs alone first, which tells its outputs from the network's.
    harness("run --methods bicubic --scale 4 --runtime local --out alone --dataset", folder)
    of_bicubic = set(store.root.glob("outputs/*.png"))
    harness("run --methods bicubic,oda_srn --scale 4 --runtime local --out out --dataset", folder)
    of_network = set(store.root.glob("outputs/*.png")) - of_bicubic

    bicubic, network = (pooled_row_errors(paths, references) for paths in (of_bicubic, of_network))
    losses = {part: 10 * np.log10(network[rows].mean() / bicubic[rows].mean()) for part, (rows, _) in LIMITS.items()}
    assert all(losses[part] <= limit for part, (_, limit) in LIMITS.items()), losses

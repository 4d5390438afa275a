"""Stands where your own inference script will: enlarge.py INPUT_FOLDER OUTPUT_FOLDER SCALE."""

import sys
from pathlib import Path

from PIL import Image

inputs, outputs, scale = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
for path in inputs.glob("*.png"):
    image = Image.open(path)
    image.resize((image.width * scale, image.height * scale), Image.Resampling.LANCZOS).save(outputs / path.name)

"""`python benchmarks/commands.py`: whole commands, start-up included, on small and large inputs."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image

from timing import demo_picture, harness, machine


def measure(folder: Path) -> None:
    def row(title: str, *arguments: object) -> None:
        elapsed, peak = harness(*arguments, store=folder / "store")
        print(f"| {title} | {elapsed:.1f} | {peak:.0f} |", flush=True)

    row("`--help`", "--help")
    row("`methods`", "methods")
    row("`run --methods all --scale 4`, empty store", "run")
    row("The same again", "run")
    for width in (512, 2048, 8192):
        picture, size = Image.fromarray(demo_picture(width)), f"{width}×{width // 2}"
        for name, image in (("hr", picture), ("sr", picture.reduce(4).resize(picture.size))):
            (folder / name).mkdir(exist_ok=True)
            image.save(folder / name / "0.png", compress_level=1)
            for copy in range(1, 10):
                shutil.copyfile(folder / name / "0.png", folder / name / f"{copy}.png")
        row(f"`score`, ten {size} pairs", "score", "sr", "hr")
        picture.reduce(4).save(folder / "small.jpg")
        row(f"`upscale` to {size}", "upscale", "small.jpg", "--overwrite", "--runtime", "local")


if __name__ == "__main__":
    print(f"{machine()}\n\n| Command | Seconds | Peak (MB) |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))

"""`python benchmarks/commands.py`: whole commands, start-up included, on small and large inputs."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image

from sr360.images import write_image
from timing import demo_pair, harness, machine, write_scenes


def measure(folder: Path) -> None:
    def row(title: str, *arguments: object) -> None:
        elapsed, peak = harness(*arguments, store=folder / "store")
        print(f"| {title} | {elapsed:.1f} | {peak:.0f} |", flush=True)

    row("`--help`", "--help")
    row("`methods`", "methods")
    row("`run --methods all --scale 4`, empty store", "run")
    row("The same again", "run")
    for width in (512, 8192):
        size, data, local = f"{width}×{width // 2}", f"data{width}", ("--runtime", "local")
        for name, picture in zip(("sr", "hr"), demo_pair(width), strict=True):
            (folder / name).mkdir(exist_ok=True)
            write_image(folder / name / "0.png", picture)
            for copy in range(1, 10):
                shutil.copyfile(folder / name / "0.png", folder / name / f"{copy}.png")
        row(f"`score`, ten {size} pairs", "score", "sr", "hr")
        Image.fromarray(picture).reduce(4).save(folder / "small.jpg")
        row(f"`upscale` to {size}", "upscale", "small.jpg", "--overwrite", *local)
        write_scenes(folder / data / "train", 2, width, ".jpg")
        write_scenes(folder / data / "test", 2, width, ".jpg", first_seed=2)
        row(f"`train`, 50 steps on {size}", "train", "--methods", "oda_srn", "--steps", 50, "--dataset", data, *local)
        row(
            f"`run`, bicubic on two of {size}", "run", "--methods", "bicubic", "--dataset", data, "--out", "out", *local
        )
        row(f"`report` with figures 6 to 8, {size}", "report", "out", "--image", "2")


if __name__ == "__main__":
    print(f"{machine()}\n\n| Command | Seconds | Peak (MB) |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))

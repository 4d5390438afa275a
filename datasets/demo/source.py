"""Renders box-shaped rooms whose walls are tiled with photographs. No photograph appears in two splits."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from sr360 import sphere
from sr360.console import map_with_progress
from sr360.images import Picture, write_image

HEIGHT = 1024
OVERSAMPLING = 2
SEED = 360
PHOTOGRAPHS = {
    "train": ["astronaut", "hubble_deep_field", "brick", "camera"],
    "val": ["rocket", "gravel"],
    "test": ["chelsea", "coffee", "grass"],
}


def wallpaper(name: str, random: np.random.Generator) -> Picture:
    """A photograph with its mirror images, which tiles without edges. Grey ones are tinted."""
    photograph = getattr(data, name)()
    if photograph.ndim == 2:
        photograph = (photograph[..., None] * random.uniform(0.6, 1, 3)).astype(np.uint8)
    return np.pad(photograph, ((0, photograph.shape[0]), (0, photograph.shape[1]), (0, 0)), mode="symmetric")


def render(names: list[str], random: np.random.Generator) -> Picture:
    """The first photograph covers the four walls, and the next two the ceiling and the floor."""
    height = HEIGHT * OVERSAMPLING
    latitude = sphere.latitudes(height).astype(np.float32)[:, None]
    longitude = (np.linspace(0, 2 * np.pi, 2 * height, endpoint=False) + random.uniform(0, 2 * np.pi)).astype(
        np.float32
    )
    east, north = np.sin(longitude), np.cos(longitude)
    to_east, to_north, to_ceiling, to_floor = random.uniform(1, 1.4, 4).tolist()
    # No surface is nearer than 1, where a texel spans at most one pixel's angle: nothing is magnified.
    texels = HEIGHT / np.pi

    facing_east = np.abs(east) / to_east > np.abs(north) / to_north
    to_wall = 1 / np.maximum(np.abs(east) / to_east, np.abs(north) / to_north)
    to_plane = np.where(latitude > 0, to_ceiling, to_floor).astype(np.float32) / np.abs(np.tan(latitude))
    on_wall = to_wall < to_plane
    across = np.where(on_wall, to_wall * np.where(facing_east, north, east), to_plane * east)
    down = np.where(on_wall, -to_wall * np.tan(latitude), to_plane * north)

    picture = np.empty((height, 2 * height, 3), np.uint8)
    surfaces = (on_wall, ~on_wall & (latitude > 0), ~on_wall & (latitude < 0))
    for index, surface in enumerate(surfaces):
        paper = wallpaper(names[index % len(names)], random)
        rows = np.floor(down[surface] * texels).astype(np.int32) + len(paper) // 4
        columns = np.floor(across[surface] * texels).astype(np.int32) + int(random.integers(paper.shape[1]))
        picture[surface] = paper[rows % paper.shape[0], columns % paper.shape[1]]
    return np.asarray(Image.fromarray(picture).reduce(OVERSAMPLING))


def generate(folder: Path) -> None:
    scenes = [(split, names[i:] + names[:i]) for split, names in PHOTOGRAPHS.items() for i in range(len(names))]

    def save(number: int) -> None:
        split, names = scenes[number]
        write_image(folder / split / f"{names[0]}-room.png", render(names, np.random.default_rng([SEED, number])))

    map_with_progress("Rendering the demo scenes", save, range(len(scenes)))

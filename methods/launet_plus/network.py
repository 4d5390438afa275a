"""LAU-Net (Deng et al., CVPR 2021) and our approximation of LAU-Net+.

Each level doubles the size. After the first, evaluators vote on twelve latitude bands, and the bands dropped at the
poles leave the network early. Inside, images are RGB in 0–255.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from sr360.nn.layers import DAMPED, MeanShift, conv, doublers, doublings, subpixel_conv

from .layers import Body, Evaluator

MEAN = (0.4737, 0.4397, 0.4043)
BANDS = 12


def bicubic(image: Tensor, scale: int) -> Tensor:
    return functional.interpolate(image, scale_factor=scale, mode="bicubic", align_corners=False)


def without(rows: Tensor, north: int, south: int) -> Tensor:
    return rows[:, :, north : rows.shape[2] - south]


class Pyramid(nn.Module, ABC):
    """What the two networks share: the levels and the vote."""

    # How many bands each pole may drop, north first.
    reach: tuple[int, int]

    def __init__(self, scale: int, channels: int, blocks: int, evaluator_channels: int, price: float) -> None:
        super().__init__()
        self.scale, self.levels, self.price = scale, doublings(scale), price
        self.sub_mean = MeanShift(MEAN, -1)
        self.add_mean = MeanShift(MEAN, +1)
        self.head = conv(3, channels)
        self.body = nn.ModuleList(Body(channels, blocks * max(3 - level, 1)) for level in range(self.levels))
        # First the doublers between levels, then those that lead to each level's picture.
        self.up_blocks = nn.ModuleList(doublers(channels, 2) for _ in range(2 * self.levels - 1))
        self.tail = nn.ModuleList(conv(channels, 3, gain=DAMPED) for _ in range(self.levels))
        self.evaluator = nn.ModuleList(Evaluator(evaluator_channels) for _ in range(BANDS if self.levels > 1 else 0))

    def features(self, level: int, previous: Tensor) -> Tensor:
        """From the centred image at level 0, and from the features of the level before at the others."""
        features: Tensor = self.body[level](self.up_blocks[level - 1](previous) if level else self.head(previous))
        return features

    def picture(self, level: int, features: Tensor, centred: Tensor, north: int = 0, south: int = 0) -> Tensor:
        """A level's picture, from features that lack `north` and `south` input rows."""
        factor = 2 ** (level + 1)
        detail = self.tail[level](self.up_blocks[self.levels - 1 + level](features))
        picture: Tensor = self.add_mean(detail + without(bicubic(centred, factor), north * factor, south * factor))
        return picture

    def drop_logits(self, first_picture: Tensor) -> Tensor | None:
        """The log-odds of dropping each band, as [N, 12]; None where the picture is too small to be judged."""
        bands = first_picture.split(math.ceil(first_picture.shape[2] / BANDS), dim=2)
        if len(bands) != len(self.evaluator) or min(bands[-1].shape[2:]) < Evaluator.SMALLEST_BAND:
            return None
        logits = torch.stack([evaluate(band) for evaluate, band in zip(self.evaluator, bands, strict=True)], dim=1)
        return logits[..., 1] - logits[..., 0]

    def from_the_poles(self, per_band: Tensor) -> tuple[Tensor, Tensor]:
        """[N, 12] to the bands that each pole may drop, outermost first."""
        return per_band[:, : self.reach[0]], per_band.flip(1)[:, : self.reach[1]]

    def dropped_rows(self, first_picture: Tensor) -> tuple[int, int]:
        """The input rows that one image drops at each pole: a band goes only if all those outside it go."""
        logits = self.drop_logits(first_picture)
        if logits is None:
            return 0, 0
        rows = first_picture.shape[2] // 2 // BANDS
        north, south = (int((votes > 0).cumprod(1).sum()) * rows for votes in self.from_the_poles(logits))
        return north, south

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([self.enlarge(self.sub_mean(image * 255)) for image in images.split(1)]) / 255

    @abstractmethod
    def enlarge(self, centred: Tensor) -> Tensor:
        """One mean-subtracted image to its output."""

    @abstractmethod
    def early_exits(self, features: list[Tensor], pictures: list[Tensor]) -> Iterator[Tensor]:
        """What whole images would look like had they left before the last level, earliest first."""


class LAUNet(Pyramid):
    """The authors' network, quirks included."""

    reach = (1, BANDS - 1)

    def __init__(self, scale: int, channels: int, blocks: int, evaluator_channels: int, price: float) -> None:
        if scale != 8:
            raise ValueError(f"LAU-Net enlarges only by 8, not by {scale}")
        super().__init__(scale, channels, blocks, evaluator_channels, price)
        self.up_blocks.extend([doublers(3, 4), doublers(3, 2)])
        self.tail.append(conv(channels, 3).requires_grad_(False))  # in the checkpoint, but never used

    def _stretch(self, level: int, picture: Tensor) -> Tensor:
        stretched: Tensor = self.up_blocks[5 + level](picture) if level < 2 else picture
        return stretched

    def enlarge(self, centred: Tensor) -> Tensor:
        features = self.features(0, centred)
        first = self.picture(0, features, centred)
        north, south = self.dropped_rows(first)
        output = self._stretch(0, first)
        for level in (1, 2):
            if level * (north + south) >= centred.shape[2]:
                break
            features = self.features(level, without(features, north * level, south * level))
            picture = self.picture(level, features, centred, north * level, south * level)
            without(output, 8 * north * level, 8 * south * level).copy_(self._stretch(level, picture))
        return output

    def early_exits(self, features: list[Tensor], pictures: list[Tensor]) -> Iterator[Tensor]:
        return (self._stretch(level, pictures[level]) for level in (0, 1))


class LAUNetPlus(Pyramid):
    """Works at ×2, ×4 and ×8, treats both poles alike, and finishes dropped bands with a light branch."""

    reach = (BANDS // 2 - 1, BANDS // 2 - 1)
    # Input rows that the light branch reads beyond a band: two convolutions, or bicubic's reach.
    MARGIN = 2

    def __init__(self, scale: int, channels: int, blocks: int, evaluator_channels: int, price: float) -> None:
        super().__init__(scale, channels, blocks, evaluator_channels, price)
        if self.levels > 1:
            self.enhancer = nn.Sequential(
                conv(channels, channels // 2),
                nn.ReLU(inplace=True),
                subpixel_conv(channels // 2, 3, scale, gain=DAMPED),
                nn.PixelShuffle(scale),
            )

    def _enhance(self, features: Tensor, first_picture: Tensor, start: int, stop: int) -> Tensor:
        """The light branch's output for input rows `start` to `stop`."""
        top, bottom = max(start - self.MARGIN, 0), stop + self.MARGIN
        stretched = bicubic(first_picture[:, :, 2 * top : 2 * bottom], self.scale // 2)
        enhanced: Tensor = stretched + self.enhancer(features[:, :, top:bottom])
        return enhanced[:, :, (start - top) * self.scale : (stop - top) * self.scale]

    def enlarge(self, centred: Tensor) -> Tensor:
        height = centred.shape[2]
        features = self.features(0, centred)
        first = self.picture(0, features, centred)
        if self.levels == 1:
            return first
        north, south = self.dropped_rows(first)
        kept = without(features, north, south)
        for level in range(1, self.levels):
            kept = self.features(level, kept)
        parts = [self.picture(self.levels - 1, kept, centred, north, south)]
        if north:
            parts.insert(0, self._enhance(features, first, 0, north))
        if south:
            parts.append(self._enhance(features, first, height - south, height))
        return torch.cat(parts, dim=2)

    def early_exits(self, features: list[Tensor], pictures: list[Tensor]) -> Iterator[Tensor]:
        if self.levels > 1:
            yield self._enhance(features[0], pictures[0], 0, features[0].shape[2])

"""360-SS's loss: squared error, an adversarial term and total variation. Its VGG16 term is left out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

ADVERSARIAL_WEIGHT = 1e-3
VARIATION_WEIGHT = 2e-8
SLOPE = 0.2


def discriminator(channels: int) -> nn.Sequential:
    """SRGAN's layout: eight convolutions, of which every second halves the size, and one verdict for each image."""
    widths = [3, *(channels * 2 ** (index // 2) for index in range(8))]
    layers: list[nn.Module] = []
    for index, width in enumerate(widths[1:]):
        layers.append(nn.Conv2d(widths[index], width, 3, stride=1 + index % 2, padding=1))
        layers += [nn.BatchNorm2d(width), nn.LeakyReLU(SLOPE)] if index else [nn.LeakyReLU(SLOPE)]
    wide = widths[-1]
    verdict = (nn.Flatten(), nn.Linear(wide, 2 * wide), nn.LeakyReLU(SLOPE), nn.Linear(2 * wide, 1), nn.Sigmoid())
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), *verdict)


class AdversarialLoss(nn.Module):
    """Trains the generator and the discriminator in one backward pass. Its value is the generator's loss."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.discriminator = discriminator(channels)

    def forward(self, model: nn.Module, small: Tensor, reference: Tensor) -> Tensor:
        output: Tensor = model(small)
        # The discriminator lowers its verdict on the output. The generator gets that gradient reversed and weighted.
        judged = output.detach() - ADVERSARIAL_WEIGHT * (output - output.detach())
        fake, real = self.discriminator(judged).mean(), self.discriminator(reference).mean()
        contest = fake - real
        variation = sum(torch.diff(output, dim=axis).square().mean() for axis in (2, 3))
        generator = functional.mse_loss(output, reference) + VARIATION_WEIGHT * variation
        loss: Tensor = generator + ADVERSARIAL_WEIGHT * (1 - fake.detach()) + (contest - contest.detach())
        return loss

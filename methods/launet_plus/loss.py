"""Trains the levels, the early exits and the evaluators together. Nothing is dropped during training."""

import torch
from torch import Tensor
from torch.nn import functional

from sr360.nn.latitude import row_weights

from .network import BANDS, Pyramid

# Keeps the votes from freezing at the start, while every exit is as good as another.
ENTROPY_BONUS = 0.25


def drop_rewards(model: Pyramid, early: Tensor, final: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """The reward for dropping each band, from each pole inwards: the work saved less the error added.

    Saving one band is worth 1. That is as much as adding `price`/12 of the latitude-weighted squared error.
    """
    weights = row_weights(reference.shape[2], reference.device)[:, 0]
    early_error, final_error = ((image - reference).square().mean((1, 3)) * weights for image in (early, final))
    added = (early_error - final_error) / final_error.sum(1).mean().clamp(min=1e-12)  # [N, H]
    rows = reference.shape[2] // model.scale // BANDS * model.scale
    north, south = (
        1 - side[:, : bands * rows].unflatten(1, (bands, rows)).sum(2) * BANDS / model.price
        for side, bands in zip((added, added.flip(1)), model.reach, strict=True)
    )
    return north, south


def expected_reward(model: Pyramid, logits: Tensor, rewards: tuple[Tensor, Tensor]) -> Tensor:
    """Both outcomes of every vote are known, so the policy's gradient is exact and needs no sampling."""
    total = ENTROPY_BONUS * (functional.softplus(logits) - logits * logits.sigmoid()).sum(1)
    for votes, reward in zip(model.from_the_poles(logits), rewards, strict=True):
        total = total + (functional.logsigmoid(votes).cumsum(1).exp() * reward).sum(1)
    return total.mean() / BANDS


def pyramid_loss(model: Pyramid, small: Tensor, reference: Tensor) -> Tensor:
    centred, reference = model.sub_mean(small * 255), reference * 255
    features = [model.features(0, centred)]
    for level in range(1, model.levels):
        features.append(model.features(level, features[-1]))
    pictures = [model.picture(level, maps, centred) for level, maps in enumerate(features)]
    exits = [*model.early_exits(features, pictures), pictures[-1]]

    errors = [functional.l1_loss(output, reference) for output in exits]
    for picture in pictures[:-1]:
        target = functional.interpolate(reference, picture.shape[2:], mode="bicubic", antialias=True)
        errors.append(functional.l1_loss(picture, target))
    loss = torch.stack(errors).mean() / 255

    logits = model.drop_logits(pictures[0].detach())
    if logits is None:
        return loss
    reward = expected_reward(model, logits, drop_rewards(model, exits[0].detach(), exits[-1].detach(), reference))
    # The reward moves only the evaluators. Its value is left out, so that the loss curve shows the pictures' error.
    return loss - (reward - reward.detach())

from sr360.nn.losses import Loss

from .loss import pyramid_loss
from .network import LAUNet, LAUNetPlus, Pyramid


def build(scale: int, channels: int, blocks: int, evaluator_channels: int, price: float, plus: bool) -> Pyramid:
    return (LAUNetPlus if plus else LAUNet)(scale, channels, blocks, evaluator_channels, price)


def build_loss(model: Pyramid) -> Loss:
    return pyramid_loss

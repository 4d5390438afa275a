"""SRCNN 9-5-5 (Dong et al., TPAMI 2016), as in the yjn870/SRCNN-pytorch port."""

from torch import Tensor

from sr360.nn.layers import DAMPED, conv
from sr360.nn.losses import Loss
from sr360.nn.luma import LumaNetwork, luma_mse

# The standard's first coefficient is 65.738. The port's weights were trained with this one.
PORT_LUMA = (64.738, 129.057, 25.064)


class SRCNN(LumaNetwork):
    def __init__(self, scale: int, channels: int) -> None:
        super().__init__(scale, PORT_LUMA)
        self.conv1 = conv(1, channels, 9)
        self.conv2 = conv(channels, channels // 2, 5)
        self.conv3 = conv(channels // 2, 1, 5, gain=DAMPED)

    def restore(self, luma: Tensor) -> Tensor:
        restored: Tensor = self.conv3(self.conv2(self.conv1(luma).relu_()).relu_())
        return restored


build = SRCNN


def build_loss(model: SRCNN) -> Loss:
    return luma_mse

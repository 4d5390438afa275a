"""Linear layers over tokens, laid out as [pixels, N, C]."""

from torch import Tensor, nn
from torch.nn import functional

# The number of pixels is a multiple of this, since the image is padded to whole windows.
PIXELS_PER_ROW = 64


def linear(tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if not tokens.is_cpu:
        return functional.linear(tokens, weight, bias)
    # As a 1×1 convolution it goes to oneDNN, which on AMD processors is about three times as fast as MKL's product.
    image = tokens.reshape(-1, PIXELS_PER_ROW, *tokens.shape[1:]).permute(0, 3, 1, 2)
    return functional.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).flatten(0, 1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

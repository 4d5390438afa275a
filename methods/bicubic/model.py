from sr360.nn.bicubic import Bicubic


def build(scale: int) -> Bicubic:
    return Bicubic(scale)

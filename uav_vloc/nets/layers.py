"""VGG-16's layer table, readable without importing torch."""

POOL = 0
# Output channels of each convolution, numbered together with the poolings from 1.
VGG16 = (
    *(64, 64, POOL),
    *(128, 128, POOL),
    *(256, 256, 256, POOL),
    *(512, 512, 512, POOL),
    *(512, 512, 512, POOL),
)
CONV3_3 = 9
CELL_PX = 4


def stride_px(layer: int) -> int:
    """Image pixels between neighbouring cells of a layer."""
    return 2 ** VGG16[:layer].count(POOL)


def receptive_field_px(layer: int) -> int:
    """Side of the image patch that one cell of a layer sees."""
    return 1 + sum(
        (1 if width == POOL else 2) * stride_px(index) for index, width in enumerate(VGG16[:layer])
    )


def layer_for_template(shorter_side_px: int) -> int:
    """QATM's choice: three below the deepest layer whose receptive field fits the template."""
    fitting = sum(receptive_field_px(k) <= shorter_side_px for k in range(1, len(VGG16) + 1))
    return max(1, fitting - 3)

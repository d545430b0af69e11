"""Windows of whole blocks, so that no block is decoded twice."""

from rasterio.windows import Window


def block_windows(rasters, shape=(1024, 1024)):
    height, width = rasters[0].shape
    block_rows, block_cols = (max(r.block_shapes[0][axis] for r in rasters) for axis in (0, 1))
    cols = min(max(shape[1] // block_cols, 1) * block_cols, width)
    rows = max(shape[0] * shape[1] // cols // block_rows, 1) * block_rows
    return [
        Window(col, row, min(cols, width - col), min(rows, height - row))
        for row in range(0, height, rows)
        for col in range(0, width, cols)
    ]

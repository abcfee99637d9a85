"""Class numbers as a palette image, which any viewer shows in the classes' colours."""

from collections.abc import Sequence
from pathlib import Path
from zlib import Z_RLE

from PIL import Image as Picture

from segstudio.arrays import Array
from segstudio.classes import ClassStyle, colour_table
from segstudio.image import Image
from segstudio.io.exports import TIFF, exporting, save_picture
from segstudio.io.tiff_writing import write_picture
from segstudio.progress import Progress


def write_classes(
    path: Path, plane: Array, styles: Sequence[ClassStyle], image: Image, progress: Progress
) -> None:
    """`plane` is uint8 in the image's tall shape. 0 is marked as no data."""
    colours = colour_table(styles)[:, :3]
    with exporting(path, image, progress, styles) as file:
        if path.suffix.lower() in TIFF:
            write_picture(file, image, plane.__getitem__, progress, colours, nodata="0")
        else:
            picture = Picture.fromarray(plane)
            picture.putpalette(colours.tobytes())
            clear = None if plane.all() else 0
            save_picture(file, picture, ".png", progress, transparency=clear, compress_type=Z_RLE)

"""Image files to uint8 pixels, as a person sees them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from halflit.data import limits
from halflit.data.media import IMAGE_FORMATS, Content, File, opened
from halflit.progress import SILENT, Listener

CHUNK = 256
WORTH_PROCESSES = 20_000  # small images hold the interpreter lock, but a process takes half a second to start
LEVELS_SAMPLE, STRAY_PIXELS, NO_DATA = 20_000, 0.01, 1e30  # a few dead or saturated pixels do not set the range

Levels = Sequence[float] | None  # black and white in images of over 8 bits; None is the whole range of their type


def sizes(files: Sequence[File]) -> list[tuple[int, int]]:
    """The upright (height, width) of each file that opens."""
    found = []
    for file in files:
        with suppress(Exception), _open(file.content) as image:
            # Pillow gives a TIFF its upright size on opening it.
            turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            found.append(image.size if turned else (image.height, image.width))
    return found


def levels_of(files: Sequence[File]) -> Levels:
    """The range that these images use. A 12-bit scan in a 16-bit file would otherwise be nearly black."""
    samples, whites = [], set()
    for file in files:
        with suppress(Exception), _open(file.content) as image:
            if white := _white(image):
                values = np.asarray(image).ravel()[:: image.width * image.height // LEVELS_SAMPLE + 1].astype(float)
                samples.append(values[abs(values) < NO_DATA])
                whites.add(white)
    if not len(values := np.concatenate([[], *samples])):
        return None
    low, high = np.quantile(values, [STRAY_PIXELS, 1 - STRAY_PIXELS], method="nearest")
    reach = 2 * (high - low) or np.inf
    low, high = (float(end(values[(values >= low - reach) & (values <= high + reach)])) for end in (np.min, np.max))
    fills_its_type = len(whites) == 1 and low >= 0 and high <= min(whites) < 2 * (high - low)
    return None if fills_its_type or low == high else (low, high)


def have_pages(files: Sequence[File]) -> bool:
    for file in files:
        with suppress(Exception), _open(file.content) as image:
            if getattr(image, "is_animated", False) and image.format != "MPO":  # a camera's second frame is a preview
                return True
    return False


def decode(
    files: Sequence[File],
    size: tuple[int, int],
    listener: Listener = SILENT,
    processes: bool = False,
    levels: Levels = None,
) -> tuple[np.ndarray, dict[int, str]]:
    """(rows, height, width, channels) pixels, with one channel if every image is grey, and why any row failed."""
    from joblib import Parallel, delayed

    starts = range(0, len(files), CHUNK)
    workers = Parallel(-1, prefer="processes" if processes else "threads", return_as="generator")
    jobs = (delayed(_decode_chunk)(files[start : start + CHUNK], size, levels) for start in starts)
    pixels = np.zeros((len(files), *size, 1), np.uint8)
    failures: dict[int, str] = {}
    for start, (chunk, reasons) in zip(starts, workers(jobs), strict=True):
        if chunk.shape[-1] > pixels.shape[-1]:
            pixels = pixels.repeat(3, axis=-1)
        pixels[start : start + len(chunk)] = chunk
        failures |= {start + row: reason for row, reason in reasons.items()}
        listener.advance("Reading images", start + len(chunk), len(files))
    return pixels, failures


def open_image(content: Content, side: int, levels: Levels = None) -> Image.Image:
    """Grey or RGB. A large JPEG is decoded at a reduced scale that keeps twice `side` pixels each way."""
    with _open(content) as image:
        image.draft(None, (2 * side,) * 2)
        image.load()
        with suppress(Exception):  # damaged EXIF; Pillow turns the image before it rewrites the other tags
            ImageOps.exif_transpose(image, in_place=True)
        return _as_seen(image, levels)


def _decode_chunk(files: Sequence[File], size: tuple[int, int], levels: Levels) -> tuple[np.ndarray, dict[int, str]]:
    pixels, failures = np.zeros((len(files), 3, *size), np.uint8), {}
    for row, file in enumerate(files):
        try:
            image = open_image(file.content, max(size), levels).resize(size[::-1], Image.Resampling.BILINEAR)
            pixels[row] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        except Exception as error:  # Pillow's decoders raise many kinds
            failures[row] = file.failure(error)
    grey = (pixels == pixels[:, :1]).all()
    return pixels[:, : 1 if grey else 3].transpose(0, 2, 3, 1), failures


@contextmanager
def _open(content: Content) -> Iterator[Image.Image]:
    if not isinstance(content, Path | bytes):
        yield Image.fromarray(content) if isinstance(content, np.ndarray) else content.copy()
        return
    try:
        # Given a path, Pillow would map an uncompressed TIFF, and scramble one that is rotated.
        with opened(content) as stream, Image.open(stream, formats=IMAGE_FORMATS) as image:
            limits.require_within(limits.PIXELS, image.width * image.height, "it", "pixels")
            yield image
    except UnidentifiedImageError:
        raise ValueError("empty, or not an image in a supported format; convert it to JPEG or PNG") from None
    except Image.DecompressionBombError:  # Pillow's own limit, which is a little higher
        raise ValueError(f"it has too many pixels, and the limit is {limits.PIXELS:,}") from None


def _white(image: Image.Image) -> int | None:
    """Of deep grey, which `convert` would clip."""
    return 1 if image.mode == "F" else 65535 if image.mode.startswith("I") else None


def _as_seen(image: Image.Image, levels: Levels) -> Image.Image:
    if top := _white(image):
        (black, white), values = levels or (0, top), np.nan_to_num(np.asarray(image))
        if not levels and values.max() > white:
            raise ValueError(f"its pixels go above {white:,}, so it is not known what is white")
        image = Image.fromarray(((values - black) * (255 / (white - black))).round().clip(0, 255).astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode == "L" else "RGB")

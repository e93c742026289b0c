"""Image files to uint8 pixels, as a person sees them."""

import io
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from halflit.data import limits
from halflit.data.media import IMAGE_FORMATS, Content, File
from halflit.progress import SILENT, Listener

CHUNK = 256
WORTH_PROCESSES = 20_000  # small images hold the interpreter lock, but a process takes half a second to start


def sizes(files: Sequence[File]) -> list[tuple[int, int]]:
    """The upright (height, width) of each file that opens."""
    found = []
    for file in files:
        with suppress(Exception), _open(file.content) as image:
            # Pillow gives a TIFF its upright size on opening it.
            turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            found.append(image.size if turned else (image.height, image.width))
    return found


def decode(
    files: Sequence[File], size: tuple[int, int], listener: Listener = SILENT, processes: bool = False
) -> tuple[np.ndarray, dict[int, str]]:
    """(rows, height, width, channels) pixels, with one channel if every image is grey, and why any row failed."""
    from joblib import Parallel, delayed

    starts = range(0, len(files), CHUNK)
    workers = Parallel(-1, prefer="processes" if processes else "threads", return_as="generator")
    jobs = (delayed(_decode_chunk)([file.content for file in files[start : start + CHUNK]], size) for start in starts)
    pixels = np.zeros((len(files), *size, 1), np.uint8)
    failures: dict[int, str] = {}
    for start, (chunk, reasons) in zip(starts, workers(jobs), strict=True):
        if chunk.shape[-1] > pixels.shape[-1]:
            pixels = pixels.repeat(3, axis=-1)
        pixels[start : start + len(chunk)] = chunk
        failures |= {start + row: f"{files[start + row].name} ({reason})" for row, reason in reasons.items()}
        listener.advance("Reading images", start + len(chunk), len(files))
    return pixels, failures


def look(content: Content, side: int) -> Image.Image:
    """Grey or RGB. A large JPEG is decoded at a reduced scale that keeps twice `side` pixels each way."""
    try:
        with _open(content) as image:
            image.draft(None, (2 * side,) * 2)
            ImageOps.exif_transpose(image, in_place=True)
            return _as_seen(image)
    except UnidentifiedImageError:
        raise ValueError("empty, or not an image in a supported format") from None


def _decode_chunk(contents: list[Content], size: tuple[int, int]) -> tuple[np.ndarray, dict[int, str]]:
    pixels, reasons = np.zeros((len(contents), 3, *size), np.uint8), {}
    for row, content in enumerate(contents):
        try:
            image = look(content, max(size)).resize(size[::-1], Image.Resampling.BILINEAR)
            pixels[row] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
        except Exception as error:  # Pillow's decoders raise many kinds
            reasons[row] = getattr(error, "strerror", None) or str(error)
    grey = (pixels == pixels[:, :1]).all()
    return pixels[:, : 1 if grey else 3].transpose(0, 2, 3, 1), reasons


def _open(content: Content) -> Image.Image:
    if isinstance(content, Image.Image):
        return content.copy()
    if isinstance(content, np.ndarray):
        return Image.fromarray(content)
    try:
        image = Image.open(io.BytesIO(content) if isinstance(content, bytes) else content, formats=IMAGE_FORMATS)
    except Image.DecompressionBombError:  # Pillow's own limit, which is a little higher
        raise ValueError(f"it has too many pixels, and the limit is {limits.PIXELS:,}") from None
    with ExitStack() as refused:
        refused.enter_context(image)
        limits.require_within(limits.PIXELS, image.width * image.height, "it", "pixels")
        refused.pop_all()
    return image


def _as_seen(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        if np.asarray(image).max() > 1:
            raise ValueError("its floating-point pixels go above 1, so it is not known what is white")
        image = Image.fromarray((np.asarray(image) * 255).round().clip(0, 255).astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode == "L" else "RGB")

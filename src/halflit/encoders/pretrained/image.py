"""Images through a vision model, resized and cropped by its own processor."""

import inspect
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from halflit.data.images import Levels, open_image
from halflit.encoders.pretrained.snapshot import Snapshot
from halflit.encoders.pretrained.tower import Tower

MOST_OBLONG = 4  # a processor that scales the short side would blow a thin strip up to gigabytes
PIXELS_A_PASS = 4 * 224 * 224  # on a CPU; more would push the activations out of its cache
SCALINGS = ("do_rescale", "do_normalize", "include_top")  # the last is EfficientNet's second normalisation


class ImageTower(Tower):
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        snapshot: Snapshot,
        size: int | None,
        dtype: torch.dtype,
        levels: Levels = None,
        *,
        stated_scaling: bool = False,
    ) -> None:
        """`size` is the side of the model's input, where that is not its own."""
        from transformers import AutoImageProcessor

        super().__init__()
        model, self.has_pooler = snapshot.load_model(dtype)
        self.model, self.levels = getattr(model, "vision_model", model), levels  # it may pair images with text
        if hasattr(model.config, "mask_ratio"):  # ViT-MAE would hide patches at random
            model.config.mask_ratio = 0.0
        self.processor = processor = snapshot.load(AutoImageProcessor)
        sizes = {name: _sides(getattr(processor, name, None)) for name in ("size", "crop_size")}
        crops = getattr(processor, "do_center_crop", False)
        scale = size / min(sizes["crop_size" if crops else "size"].values()) if size else 1
        self.sizes = {name: {k: round(v * scale) for k, v in sides.items()} for name, sides in sizes.items() if sides}
        takes_other_sizes = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if size and takes_other_sizes else {}
        # Pixels stay uint8 until the model reads them, as 0..1. Processors have several ways to state their scaling,
        # so it is read off what becomes of black and of white.
        self.unscaled = {name: False for name in SCALINGS if hasattr(processor, name)}
        black, white = (self._level(colour) for colour in ("black", "white"))
        if stated_scaling and hasattr(processor, "include_top"):  # 0.2.0 left out EfficientNet's own steps
            del self.unscaled["include_top"]
            mean, deviation = (
                torch.tensor(part).view(-1, 1, 1) for part in (processor.image_mean, processor.image_std)
            )
            black, white = -mean / deviation, (255 * processor.rescale_factor - mean) / deviation
        self.register_buffer("mean", black / (black - white), persistent=False)
        self.register_buffer("deviation", 1 / (white - black), persistent=False)

    def _level(self, colour: str) -> Tensor:
        pixels = self.processor(Image.new("RGB", (64, 64), colour), return_tensors="pt")["pixel_values"][0].float()
        return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2, None, None]

    def prepare(self, item: Any) -> Tensor:
        image = open_image(item.content, min(self.sizes["size"].values()), self.levels).convert("RGB")
        width, height = (min(side, MOST_OBLONG * min(image.size)) for side in image.size)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        image = image.crop((left, top, left + width, top + height))
        pixels = self.processor(image, return_tensors="pt", **self.unscaled, **self.sizes)
        return pixels["pixel_values"][0].to(torch.uint8)

    def embed(self, inputs: list[Tensor]) -> Tensor:
        pixels = torch.stack(inputs).to(self.model.device)
        count = max(PIXELS_A_PASS // pixels[0, 0].numel(), 1) if pixels.is_cpu else len(pixels)
        return torch.cat([self(some / 255) for some in pixels.split(count)])

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(pixel_values=((pixels - self.mean) / self.deviation).to(self.model.dtype), **self.options)
        pooled = getattr(output, "pooler_output", None) if self.has_pooler else None
        if pooled is None:
            states = output.last_hidden_state  # tokens, or a map of features
            pooled = states[:, 0] if states.ndim == 3 else states.float().mean((2, 3))
        return pooled.flatten(1).float()


def _sides(size: Any) -> dict[str, int]:
    return {name: side for name, side in dict(size or {}).items() if side}

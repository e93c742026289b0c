"""Images through a vision model, resized and cropped by its own processor."""

import inspect
from typing import Any

import torch
from torch import Tensor

from halflit.data.images import look
from halflit.pretrained.checkpoint import Checkpoint
from halflit.pretrained.tower import Tower

MOST_OBLONG = 4  # a processor that scales the short side would blow a thin strip up to gigabytes
PIXELS_A_PASS = 4 * 224 * 224  # on a CPU; more would push the activations out of its cache


class ImageTower(Tower):
    mean: Tensor
    deviation: Tensor

    def __init__(self, checkpoint: Checkpoint, size: int | None) -> None:
        """`size` is the side of the model's input, where that is not its own."""
        from transformers import AutoImageProcessor

        super().__init__()
        model, self.has_pooler = checkpoint.load_model()
        self.model = getattr(model, "vision_model", model)  # of a model that pairs images with text
        self.processor = processor = checkpoint.load(AutoImageProcessor)
        sizes = {name: _sides(getattr(processor, name, None)) for name in ("size", "crop_size")}
        crops = getattr(processor, "do_center_crop", False)
        scale = size / min(sizes["crop_size" if crops else "size"].values()) if size else 1
        self.sizes = {name: {k: round(v * scale) for k, v in sides.items()} for name, sides in sizes.items() if sides}
        takes_other_sizes = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if size and takes_other_sizes else {}
        # Pixels stay uint8 until the model reads them, as 0..1.
        unit = 255 * (processor.rescale_factor if processor.do_rescale else 1)
        statistics = (processor.image_mean, processor.image_std) if processor.do_normalize else (0.0, 1.0)
        for name, values in zip(("mean", "deviation"), statistics, strict=True):
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1) / unit, persistent=False)

    def prepare(self, item: Any) -> Tensor:
        image = look(item.content, min(self.sizes["size"].values())).convert("RGB")
        width, height = (min(side, MOST_OBLONG * min(image.size)) for side in image.size)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        image = image.crop((left, top, left + width, top + height))
        pixels = self.processor(image, do_rescale=False, do_normalize=False, return_tensors="pt", **self.sizes)
        return pixels["pixel_values"][0].to(torch.uint8)

    def embed(self, inputs: list[Tensor]) -> Tensor:
        pixels = torch.stack(inputs).to(self.model.device)
        count = max(PIXELS_A_PASS // pixels[0, 0].numel(), 1) if pixels.is_cpu else len(pixels)
        return torch.cat([self(some / 255) for some in pixels.split(count)])

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(pixel_values=((pixels - self.mean) / self.deviation).to(self.model.dtype), **self.options)
        pooled = getattr(output, "pooler_output", None) if self.has_pooler else None
        return (output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)).float()


def _sides(size: Any) -> dict[str, int]:
    return {name: side for name, side in dict(size or {}).items() if side}

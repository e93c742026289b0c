"""Sound through a speech model's encoder, as the mean of its frames."""

from typing import Any

import torch
from torch import Tensor, nn

from halflit.data.audio import read_samples
from halflit.encoders.pretrained.snapshot import Snapshot
from halflit.encoders.pretrained.tower import Tower

LONGEST_WINDOW = 30  # seconds
SHORTEST = 0.1  # seconds; less would give a model no frame


class AudioTower(Tower):
    def __init__(self, snapshot: Snapshot, size: int | None, dtype: torch.dtype) -> None:
        """A sound is heard in windows of `size` seconds."""
        from transformers import AutoFeatureExtractor

        super().__init__()
        model, _ = snapshot.load_model(dtype)
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.extractor = snapshot.load(AutoFeatureExtractor)
        seconds, self.rate = min(size or LONGEST_WINDOW, LONGEST_WINDOW), self.extractor.sampling_rate
        self.window, self.pads = seconds * self.rate, model.config.model_type == "whisper"
        if self.pads:  # Whisper insists on 30 s. With fewer positions, a short clip costs that much less.
            positions = self.model.config.max_source_positions * seconds // LONGEST_WINDOW
            self.model.embed_positions = nn.Embedding.from_pretrained(self.model.embed_positions.weight[:positions])
            self.model.config.max_source_positions = positions

    def prepare(self, item: Any) -> Tensor:
        samples = torch.from_numpy(read_samples(item, self.rate))
        return nn.functional.pad(samples, (0, max(int(SHORTEST * self.rate) - len(samples), 0)))

    def embed(self, inputs: list[Tensor]) -> Tensor:
        pieces = [samples.tensor_split(-(-len(samples) // self.window)) for samples in inputs]
        windows = [window for parts in pieces for window in parts]
        # Padding would change what a model of raw samples hears, so those take one window at a time.
        count = max(LONGEST_WINDOW * self.rate // self.window, 1) if self.pads else 1
        means = torch.cat([self(windows[start : start + count]) for start in range(0, len(windows), count)])
        return torch.stack([part.mean(0) for part in means.split([len(parts) for parts in pieces])])

    def forward(self, windows: list[Tensor]) -> Tensor:
        padding = {"max_length": self.window} if self.pads else {}
        features = self.extractor([w.numpy() for w in windows], sampling_rate=self.rate, return_tensors="pt", **padding)
        inputs = features[self.model.main_input_name].to(self.model.device, self.model.dtype)
        frames = self.model(inputs).last_hidden_state.float()
        heard = [-(-frames.shape[1] * len(window) // self.window) if self.pads else None for window in windows]
        return torch.stack([states[:count].mean(0) for states, count in zip(frames, heard, strict=True)])

"""Sounds as small log-mel pictures, for networks that train from scratch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch.nn import functional

from halflit.data.audio import durations, read_samples
from halflit.data.kinds import as_files
from halflit.data.media import File
from halflit.encoders.encoded import EncodedRows, Encoder, Piece
from halflit.encoders.lookup import only_column
from halflit.progress import Listener
from halflit.support.randomness import CPU
from halflit.support.temporary import slices

RATE, WINDOW, HOP = 16_000, 512, 160  # in samples
BANDS = 32
DECIBELS = 60  # below each sound's own peak, so that loudness does not matter
FRAMES_A_SECOND = 32
FEWEST_FRAMES, MOST_FRAMES = 32, 128


@dataclass(frozen=True)
class Spectrogram(Encoder):
    """Each sound is stretched or squeezed to one number of frames, so none is cut and none is padded."""

    name: ClassVar[str] = "spectrogram"
    column: str
    frames: int

    @classmethod
    def fit(cls, X: Any, column: str, listener: Listener) -> tuple[Self, EncodedRows]:
        files = as_files(only_column(X, column, "audio"))
        seconds = np.median(durations(files[:: len(files) // 200 + 1]) or [0])
        encoder = cls(column, int(np.clip(seconds * FRAMES_A_SECOND, FEWEST_FRAMES, MOST_FRAMES)))
        return encoder, encoder.encode(X, listener)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, BANDS, self.frames

    def stream(self, X: Any, listener: Listener, device: torch.device = CPU) -> Iterator[Piece]:
        files = as_files(only_column(X, self.column, "audio"))
        for place in slices(len(files), self.shape):
            rows, unreadable = torch.zeros(len(files[place]), *self.shape, dtype=torch.uint8), {}
            for row, file in enumerate(files[place], place.start):
                try:
                    rows[row - place.start] = self._picture(file)
                except (OSError, ValueError) as error:
                    unreadable[row] = file.failure(error)
                listener.advance("Reading sounds", row + 1, len(files))
            yield Piece(place, len(files), rows, unreadable)

    def _picture(self, file: File) -> torch.Tensor:
        samples, taper = torch.from_numpy(read_samples(file, RATE)), torch.hann_window(WINDOW)
        power = torch.stft(samples, WINDOW, HOP, window=taper, pad_mode="constant", return_complex=True).abs().square()
        bands = functional.adaptive_avg_pool1d(_mel_filters() @ power, self.frames)
        decibels = 10 * (bands / bands.max().clamp(min=1e-20)).log10()
        return (255 * (1 + decibels / DECIBELS)).clamp(0, 255).round()


@cache
def _mel_filters() -> torch.Tensor:
    """(bands, frequencies) triangles, evenly spaced in mels."""
    mels = (torch.fft.rfftfreq(WINDOW, 1 / RATE) / 700).log1p()
    step = mels[-1] / (BANDS + 1)
    return (1 - (mels / step - torch.arange(1, BANDS + 1)[:, None]).abs()).clamp(min=0)

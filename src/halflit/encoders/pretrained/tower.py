"""What the models for text, images and audio have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn

Prepared = list[Tensor | Exception]  # for each item, its input or why it has none


class Tower(nn.Module, ABC):
    """A pretrained model with its own preprocessing and pooling. `forward` maps a batch to one vector a row."""

    chunk = 16  # items that are prepared, embedded and cached together
    model: Any

    @abstractmethod
    def prepare(self, item: Any) -> Tensor:
        """One item as the model's input. It may raise anything."""

    @abstractmethod
    def embed(self, inputs: list[Tensor]) -> Tensor:
        """One vector for each prepared item."""

    def prepared(self, items: Sequence[Any]) -> Iterator[Prepared]:
        """Chunks of inputs. Threads decode the next chunk while the caller runs the model on this one."""
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            ahead = threads.map(self._try_to_prepare, items[: self.chunk])
            for start in range(self.chunk, len(items) + self.chunk, self.chunk):
                ready, ahead = list(ahead), threads.map(self._try_to_prepare, items[start : start + self.chunk])
                yield ready

    def _try_to_prepare(self, item: Any) -> Tensor | Exception:
        try:
            return self.prepare(item)
        except Exception as error:  # decoders raise many kinds
            return error

"""Text through a transformer, pooled as its sentence-transformers files say, or else by the mean."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from halflit.encoders.pretrained.snapshot import Snapshot
from halflit.encoders.pretrained.tower import Prepared, Tower
from halflit.errors import InputError

PADDING = -1
MOST_TOKENS = 512
TOKENS_A_PASS = 1024  # on a CPU; more would push the activations out of its cache
POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "mean_sqrt_len_tokens": "mean", "max_tokens": "max"}


class TextTower(Tower):
    chunk = 512

    def __init__(self, snapshot: Snapshot, size: int | None, dtype: torch.dtype, pieces: int = 1) -> None:
        """`size` is the tokens in a piece, if that is under the model's own limit. Later `pieces` are not read."""
        from transformers import AutoTokenizer

        super().__init__()
        model, _ = snapshot.load_model(dtype)
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.model.get_input_embeddings().requires_grad_(False)  # a few labels would move only a few words
        self.tokeniser = snapshot.load(AutoTokenizer)
        if len(self.tokeniser) <= len(self.tokeniser.all_special_ids):  # transformers makes an empty one, silently
            raise InputError(f"The encoder {snapshot.source} lacks its tokeniser's files, such as tokenizer.json.")
        reading = snapshot.json("sentence_bert_config.json", {})
        own_limit = reading.get("max_seq_length") or min(self.tokeniser.model_max_length, MOST_TOKENS)
        self.limit = min(limit for limit in (own_limit, size or 0, _positions(model)) if limit > 0)
        self.pieces = pieces if self.tokeniser.is_fast else 1  # no other gives the rest of a text
        self.lower_case, self.poolings = reading.get("do_lower_case", False), _poolings(snapshot)

    def prepare(self, item: Any) -> Tensor:
        return self._tokens([item])[0]

    def prepared(self, items: Sequence[Any]) -> Iterator[Prepared]:
        return (list(self._tokens(items[start : start + self.chunk])) for start in range(0, len(items), self.chunk))

    def embed(self, inputs: list[Tensor]) -> Tensor:
        """A long text is the mean of its pieces, each counting by its length."""
        pieces = [piece for tokens in inputs for piece in tokens.split(self.limit)]
        vectors = self(pad_sequence(pieces, batch_first=True, padding_value=PADDING).to(self.model.device))
        if len(pieces) == len(inputs):
            return vectors
        counts = torch.tensor([-(-len(tokens) // self.limit) for tokens in inputs])
        owners, lengths = torch.repeat_interleave(counts), torch.tensor(list(map(len, pieces)))
        shares = lengths / torch.tensor(list(map(len, inputs)))[owners]
        total = vectors.new_zeros(len(inputs), vectors.shape[1])
        return total.index_add(0, owners.to(total.device), vectors * shares.to(total)[:, None])

    def look_up(self, tokens: Tensor) -> Tensor:
        """Each token's embedding and, as one more channel, whether the token is there. Views are drawn on these."""
        present = (tokens != PADDING)[..., None]
        return torch.cat([self.model.get_input_embeddings()(tokens.clamp(min=0)) * present, present], -1)

    def forward(self, rows: Tensor) -> Tensor:
        """From padded tokens, or from `look_up`'s form. Rows of like length share a pass, to spare the padding."""
        present = rows != PADDING if rows.ndim == 2 else rows[..., -1] > 0.5
        lengths, order = (present * torch.arange(1, rows.shape[1] + 1, device=rows.device)).amax(1).sort(stable=True)
        budget, vectors = TOKENS_A_PASS * (1 if rows.is_cpu else 32), []
        sizes = (lengths.cumsum(0) // budget).unique_consecutive(return_counts=True)[1].tolist()
        for group, own_lengths in zip(order.split(sizes), lengths.split(sizes), strict=True):
            length = max(int(own_lengths[-1]), 1)
            some, mask = rows[group, :length], present[group, :length]
            embeddings = (self.look_up(some.long()) if some.ndim == 2 else some)[..., :-1]
            states = self.model(inputs_embeds=embeddings, attention_mask=mask.long()).last_hidden_state.float()
            vectors.append(torch.cat([_pool(states, mask, pooling) for pooling in self.poolings], 1))
        return torch.cat(vectors)[order.argsort()]

    def _tokens(self, texts: Sequence[str]) -> list[Tensor]:
        """Each text's pieces end to end. All but the last are full."""
        # No token is this long, so cutting first spares the tokeniser a whole book.
        texts = [
            (text.lower() if self.lower_case else text)[: max(100, 20 * self.pieces) * self.limit] for text in texts
        ]
        options = {"truncation": True, "return_attention_mask": False, "return_token_type_ids": False}
        found = self.tokeniser(texts, max_length=self.limit, return_overflowing_tokens=self.pieces > 1, **options)
        rows: list[list[int]] = [[] for _ in texts]
        for owner, piece in zip(
            found.get("overflow_to_sample_mapping", range(len(texts))), found["input_ids"], strict=True
        ):
            rows[owner] += piece
        return [torch.tensor(row[: self.pieces * self.limit] or [0], dtype=torch.int32) for row in rows]


def _positions(model: Any) -> int:
    """How many tokens it has positions for, or under 1 for any number. RoBERTa's begin after the padding's."""
    padding = getattr(getattr(getattr(model, "embeddings", None), "position_embeddings", None), "padding_idx", None)
    return (getattr(model.config, "max_position_embeddings", None) or 0) - (0 if padding is None else padding + 1)


def _poolings(snapshot: Snapshot) -> list[str]:
    poolings = ["mean"]
    for module in snapshot.json("modules.json", []):
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            config = snapshot.json(f"{module['path']}/config.json", {})
            flags = [name.removeprefix("pooling_mode_") for name, on in config.items() if "mode_" in name and on]
            named = config.get("pooling_mode", flags)
            poolings = [POOLINGS.get(name, name) for name in ([named] if isinstance(named, str) else named)]
        if kind not in ("Transformer", "Pooling", "Normalize") or not {*poolings} <= {
            "cls",
            "mean",
            "max",
            "lasttoken",
        }:
            raise InputError(f"The encoder {snapshot.source} has a {kind} step that halflit does not run.")
    return poolings or ["mean"]


def _pool(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    match pooling:
        case "cls":
            return states[:, 0]
        case "max":
            return states.masked_fill(~mask[..., None], -1e9).amax(1)
        case "lasttoken":
            return states[torch.arange(len(states)), mask.cumsum(1).argmax(1)]
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)

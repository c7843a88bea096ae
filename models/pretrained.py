"""A Hugging Face model as a literal speaker, with pictures or prompts as its worlds."""

from __future__ import annotations

import copy
import functools
import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragmatics.models.hub import import_transformers, model_folder
from pragmatics.models.pictures import Picture, open_picture
from pragmatics.runtime.devices import choose_device

DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_INSTRUCTION = "Write a caption for this photo."
_PICTURES_KEPT = 256


@dataclass(frozen=True)
class _State:
    """The key-value cache, which of its positions are not padding, and an encoder's output if there is one."""

    cache: Any
    mask: Tensor
    encoded: Tensor | None = None


class PretrainedSpeaker(nn.Module):
    """S0 from a vision-language model (worlds are pictures), or a causal or encoder-decoder language model (prompts).

    Each world is encoded once, and its key-value cache is reused for every utterance.

    Args:
        name: a hub name or a folder.
        instruction: for pictures, what the model is asked. For prompts, a template in which ``{}`` is the world.
        opening: words with which the answer is made to begin. They are not part of the utterance.
        stop: tokens that consist of one of these end the utterance, as the model's own end token does.
        max_length: the most tokens in an utterance.
    """

    batch_rows = 120
    ends: Tensor

    def __init__(
        self,
        name: str | Path = DEFAULT_CAPTIONER,
        *,
        instruction: str | None = None,
        opening: str = "",
        stop: Sequence[str] = (),
        max_length: int = 24,
        dtype: torch.dtype = torch.float32,
        device: str | torch.device | None = None,
    ) -> None:
        super().__init__()
        if max_length < 1:
            raise ValueError(f"max_length must be at least 1, not {max_length}.")
        transformers, folder = import_transformers(), model_folder(name)
        config = transformers.AutoConfig.from_pretrained(folder)
        self.sees = hasattr(config, "vision_config")
        self.encoder_decoder = bool(getattr(config, "is_encoder_decoder", False))
        self.max_length = max_length
        self.opening = opening
        self.instruction = instruction or (DEFAULT_INSTRUCTION if self.sees else "{}")
        if not self.sees and "{}" not in self.instruction:
            raise ValueError("For a language model, the instruction must contain {}, where the world goes.")
        kind = "ImageTextToText" if self.sees else "Seq2SeqLM" if self.encoder_decoder else "CausalLM"
        loader = getattr(transformers, f"AutoModelFor{kind}")
        try:
            self.model = loader.from_pretrained(folder, dtype=dtype).to(choose_device(device))
        except ValueError as error:
            raise ValueError(
                f"'{name}' is not a model that generates text: {str(error).splitlines()[0][:200]}"
            ) from error
        self.processor: Any = transformers.AutoProcessor.from_pretrained(folder) if self.sees else None
        self.tokenizer = (
            self.processor.tokenizer if self.processor else transformers.AutoTokenizer.from_pretrained(folder)
        )
        if self.processor and hasattr(getattr(self.processor, "image_processor", None), "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False  # One tile instead of seventeen.
        own = self.model.generation_config.eos_token_id
        ends = own if isinstance(own, list) else [self.tokenizer.eos_token_id if own is None else own]
        self.end = ends[0]
        self.stops_early = bool(stop)
        ends = [*ends, *self._stop_tokens(stop)]
        self.register_buffer("ends", torch.tensor(sorted(set(ends)), device=self.model.device), persistent=False)
        self._arguments = inspect.signature(self.model.forward).parameters
        self._cache_name = "cache" if "cache" in self._arguments else "past_key_values"
        self._of_file = functools.lru_cache(_PICTURES_KEPT)(lambda picture, _changed: self._read_picture(picture))
        self.eval().requires_grad_(False)

    def _stop_tokens(self, stop: Sequence[str]) -> list[int]:
        """The tokens that consist of one of the marks."""
        if not stop:
            return []
        pieces = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        return [token for token, piece in enumerate(pieces) if any(_consists_of(piece, mark) for mark in stop)]

    def prompt(self, world: Any = "") -> str:
        """The text that the model reads before it speaks."""
        text = self.instruction if self.sees else self.instruction.replace("{}", str(world))
        if self.processor is not None:
            message = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]
            text = self.processor.apply_chat_template(message, add_generation_prompt=True)
        elif self.tokenizer.chat_template:
            text = self.tokenizer.apply_chat_template(
                [{"role": "user", "content": text}], add_generation_prompt=True, tokenize=False
            )
        if self.encoder_decoder or not self.opening:
            return text
        gap = "" if text[-1:].isspace() else " "
        return text + gap + self.opening

    @torch.no_grad()
    def start(self, worlds: Sequence[Any]) -> tuple[Tensor, _State]:
        """Log-probabilities ``(world, token)`` of the first token, and the state."""
        if self.sees:
            firsts, states = zip(*map(self._picture, worlds), strict=True)
            return self._log_probs(torch.cat(firsts), first=True), _stacked(states)
        if not all(isinstance(world, str) for world in worlds):
            raise ValueError("This is a language model, so its worlds must be text.")
        special = not self.tokenizer.chat_template
        rows = [
            self.tokenizer(self.prompt(world), add_special_tokens=special)["input_ids"] or [self.end]
            for world in worlds
        ]
        longest = max(map(len, rows))
        limit = getattr(self.model.config, "max_position_embeddings", math.inf)
        if longest + self.max_length > limit:
            raise ValueError(f"A prompt has {longest} tokens, and this model reads at most {limit} with its answer.")
        side = "right" if self.encoder_decoder else "left"
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, -1, side).to(self.model.device)
        ids, mask = ids.clamp(min=0), (ids >= 0).long()
        if self.encoder_decoder:
            encoded = self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
            begun = [self.model.generation_config.decoder_start_token_id, *self.encode(self.opening)]
            logits, state = self._forward(_State(None, mask, encoded), ids.new_tensor(begun).expand(len(ids), -1))
        else:
            logits, state = self._forward(_State(None, mask), ids)
        return self._log_probs(logits, first=True), state

    @torch.no_grad()
    def step(self, state: _State, symbols: Tensor) -> tuple[Tensor, _State]:
        """Log-probabilities ``(row, token)`` of what follows ``symbols``, and the new state."""
        mask = state.mask if self.encoder_decoder else functional.pad(state.mask, (0, 1), value=1)
        logits, state = self._forward(replace(state, cache=_twin(state.cache), mask=mask), symbols.unsqueeze(1))
        return self._log_probs(logits), state

    def select(self, state: _State, rows: Tensor) -> _State:
        """The state of the given rows. The cache is copied only if they change."""
        if len(rows) == len(state.mask) and torch.equal(rows, torch.arange(len(rows), device=rows.device)):
            return state
        cache = _twin(state.cache)
        cache.reorder_cache(rows)
        return _State(cache, state.mask[rows], None if state.encoded is None else state.encoded[rows])

    def encode(self, text: str) -> list[int]:
        """The tokens of ``text``, as the continuation of a prompt."""
        gap = "" if self.encoder_decoder or self.prompt("x")[-1].isspace() else " "
        tokens = self.tokenizer(gap + text, add_special_tokens=False)["input_ids"] if text else []
        ends = set(self.ends.tolist())
        while tokens and tokens[-1] in ends:
            tokens.pop()
        if ends.intersection(tokens):
            raise ValueError(f"This speaker cannot say {text!r}: it stops at a mark within it.")
        return tokens

    def decode(self, symbols: Sequence[int]) -> str:
        """The text that ``symbols`` spell."""
        return self.tokenizer.decode(list(symbols), skip_special_tokens=True).strip()

    def _log_probs(self, logits: Tensor, first: bool = False) -> Tensor:
        """All the ways to end are one symbol. With ``stop``, the speaker may not end before it has begun."""
        logits = logits.to(torch.float32, copy=True)
        ended = logits[:, self.ends].logsumexp(1)
        logits[:, self.ends] = -math.inf
        logits[:, self.end] = -math.inf if first and self.stops_early else ended
        return logits.log_softmax(-1)

    def _forward(self, state: _State, tokens: Tensor, **inputs: Any) -> tuple[Tensor, _State]:
        if self.encoder_decoder:
            inputs |= {"decoder_input_ids": tokens, "encoder_outputs": (state.encoded,)}
        else:
            inputs["input_ids"] = tokens
            # Some vision-language models lay out positions in their own way, which must be left to them.
            if "position_ids" in self._arguments and not (self.sees and state.mask.all()):
                inputs["position_ids"] = (state.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        if "logits_to_keep" in self._arguments:
            inputs["logits_to_keep"] = 1
        output = self.model(**inputs, **{self._cache_name: state.cache}, attention_mask=state.mask, use_cache=True)
        return output.logits[:, -1], replace(state, cache=output.get("cache") or output.get("past_key_values"))

    def _picture(self, picture: Picture) -> tuple[Tensor, _State]:
        if isinstance(picture, str | Path) and Path(picture).is_file():
            return self._of_file(Path(picture), (Path(picture).stat().st_mtime_ns, self.prompt(), self.model.device))
        return self._read_picture(picture)

    def _read_picture(self, picture: Picture) -> tuple[Tensor, _State]:
        assert self.processor is not None
        processed = self.processor(text=self.prompt(), images=[open_picture(picture)], return_tensors="pt")
        inputs = dict(processed.to(self.model.device))
        return self._forward(_State(None, inputs.pop("attention_mask")), inputs.pop("input_ids"), **inputs)


def _consists_of(piece: str, mark: str) -> bool:
    """Whether a token is one or more of a mark, with any spaces around them."""
    rest = piece.strip(" ").replace(mark, "")
    return bool(piece) and mark in piece and not rest


def _twin(cache: Any) -> Any:
    """A cache that shares the tensors of ``cache``, and can grow or be reordered without changing it."""
    twin = copy.copy(cache)
    if hasattr(cache, "self_attention_cache"):
        twin.self_attention_cache = _twin(cache.self_attention_cache)
        twin.cross_attention_cache = _twin(cache.cross_attention_cache)
    else:
        # Attention layers replace their tensors as they grow. Recurrent ones write into theirs.
        twin.layers = [
            copy.deepcopy(layer) if hasattr(layer, "update_conv_state") else copy.copy(layer) for layer in cache.layers
        ]
    return twin


def _stacked(states: Sequence[_State]) -> _State:
    """Several one-row states as one, padded on the left."""
    length = max(state.mask.shape[1] for state in states)
    cache = _twin(states[0].cache)
    for number, layer in enumerate(cache.layers):
        for name in ("keys", "values"):
            parts = [getattr(state.cache.layers[number], name) for state in states]
            longest = max(part.shape[-2] for part in parts)
            padded = [functional.pad(part, (0, 0, longest - part.shape[-2], 0)) for part in parts]
            setattr(layer, name, torch.cat(padded))
    return _State(cache, torch.cat([functional.pad(state.mask, (length - state.mask.shape[1], 0)) for state in states]))

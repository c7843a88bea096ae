"""Hugging Face models of each family with a few thousand random weights, and tokenizers to go with them."""

import functools

import numpy as np
import tokenizers
import torch
import transformers as hf
from PIL import Image

SPECIAL = ["<pad>", "<s>", "</s>", "<unk>", "<image>", "<video>", "<vision>", "</vision>", "<soft>"]
IDEFICS = ["<fake_token_around_image>", "<end_of_utterance>", "<global-img>"]
PAD, BOS, EOS, _, IMAGE, VIDEO, VISION, VISION_END, SOFT = range(len(SPECIAL))
TEXT = [
    "The dog barked.\nThe cat purred.\n\nA red circle (a small blue square).\n",
    "The dog slept, and the cat slept (here). A dog barked at a.com\n\n",
    "barked\npurred\nuser: assistant: system:\n\n",
]
# Like Qwen's, it keeps line breaks with the punctuation before them.
PIECES = r"[^\r\n\p{L}\p{N}]?\p{L}+| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+(?!\S)|\s+"


def template(picture="<image>", answer="assistant:\n"):
    return (
        "{{ bos_token }}{% for turn in messages %}{{ turn.role }}: {% if turn.content is string %}{{ turn.content }}"
        "{% else %}{% for part in turn.content %}{{ part.text if part.type == 'text' else '" + picture + "' }}"
        "{% endfor %}{% endif %}{{ '\n' }}{% endfor %}{% if add_generation_prompt %}{{ '" + answer + "' }}{% endif %}"
    )


@functools.cache
def _trained(sentencepiece):
    core = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    split, alphabet = tokenizers.pre_tokenizers, []
    if sentencepiece:
        core.pre_tokenizer = split.Sequence([split.Metaspace(prepend_scheme="first"), split.Split("\n", "isolated")])
        core.decoder = tokenizers.decoders.Metaspace(prepend_scheme="first")
    else:
        pieces = split.Split(tokenizers.Regex(PIECES), "isolated")
        core.pre_tokenizer = split.Sequence([pieces, split.ByteLevel(add_prefix_space=False, use_regex=False)])
        core.decoder, alphabet = tokenizers.decoders.ByteLevel(), split.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=400, special_tokens=SPECIAL + IDEFICS, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator(TEXT, trainer)
    return core.to_str()


def tokenizer(around="<s> $A", sentencepiece=False, **options):
    core = tokenizers.Tokenizer.from_str(_trained(sentencepiece))
    core.post_processor = tokenizers.processors.TemplateProcessing(around, special_tokens=[("<s>", BOS), ("</s>", EOS)])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", pad_token="<pad>", unk_token="<unk>", **options
    )


IDS = {"vocab_size": len(tokenizer()), "pad_token_id": PAD, "bos_token_id": BOS, "eos_token_id": EOS}
LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
DECODER = IDS | LAYERS | {"num_key_value_heads": 1, "head_dim": 16}
WINDOW = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
TOWER = LAYERS | {"image_size": 16, "patch_size": 8}
LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
LANGUAGE_MODELS = {
    "gpt2": IDS | {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 64},
    "gpt_neox": IDS | LAYERS,
    "opt": IDS | {"hidden_size": 32, "ffn_dim": 32, "num_hidden_layers": 2, "num_attention_heads": 2},
    "llama": DECODER,
    "mistral": DECODER | {"sliding_window": 6},
    "qwen2": DECODER,
    "qwen3": DECODER,
    "qwen3_5_text": DECODER | LINEAR,
    "gemma": DECODER,
    "gemma2": DECODER | WINDOW,
    "gemma3_text": DECODER | WINDOW,
    "mamba": IDS | {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "t5": IDS | {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": PAD},
    "bart": IDS
    | {"d_model": 32, "decoder_start_token_id": EOS, "forced_eos_token_id": None}
    | {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 32))
    },
}


def save(loader, config, folder, *others):
    """With weights so large that the next token depends strongly on each earlier one, and on its position."""
    torch.manual_seed(0)
    model = loader.from_config(config)
    for weight in model.parameters():
        if weight.dim() > 1:
            torch.nn.init.normal_(weight, std=1.5 * weight[0].numel() ** -0.5)
    if config.model_type == "bart":
        model.generation_config.forced_bos_token_id = BOS
    for each in (model, *others):
        each.save_pretrained(folder)
    return folder


def language_model(family, folder, words=None, **settings):
    config = hf.AutoConfig.for_model(family, **LANGUAGE_MODELS.get(family, {}) | settings)
    if config.is_encoder_decoder:
        return save(hf.AutoModelForSeq2SeqLM, config, folder, words or tokenizer("<s> $A </s>"))
    if family != "mamba":
        config.tie_word_embeddings = False  # Otherwise it says one token over and over.
    return save(hf.AutoModelForCausalLM, config, folder, words or tokenizer())


def _qwen(family):
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2], "partial_rotary_factor": 1.0}
    tower = {"depth": 2, "num_heads": 2, "patch_size": 4, "spatial_merge_size": 2, "hidden_size": 32}
    later = {"intermediate_size": 32, "out_hidden_size": 32}
    tower |= {
        "qwen2_vl": {"embed_dim": 32},
        "qwen2_5_vl": later | {"window_size": 16, "fullatt_block_indexes": [1]},
        "qwen3_vl": later | {"num_position_embeddings": 16, "deepstack_visual_indexes": [0]},
        "qwen3_5": later | {"num_position_embeddings": 16},
    }[family]
    settings = {
        "text_config": DECODER | {"rope_parameters": rope} | (LINEAR if family == "qwen3_5" else {}),
        "vision_config": tower,
        "image_token_id": IMAGE,
        "video_token_id": VIDEO,
        "vision_start_token_id": VISION,
        "vision_end_token_id": VISION_END,
    }
    maker = {"qwen2_vl": hf.Qwen2VLProcessor, "qwen2_5_vl": hf.Qwen2_5_VLProcessor}.get(family, hf.Qwen3VLProcessor)
    return settings, maker(
        hf.Qwen2VLImageProcessor(patch_size=4, merge_size=2, size={"shortest_edge": 64, "longest_edge": 2400}),
        tokenizer(extra_special_tokens={"image_token": "<image>", "video_token": "<video>"}),
        hf.Qwen2VLVideoProcessor() if family.startswith("qwen2") else hf.Qwen3VLVideoProcessor(),
        chat_template=template("<vision><image></vision>"),
    )


def _llava(_):
    settings = {
        "text_config": DECODER | {"model_type": "llama"},
        "vision_config": TOWER | {"model_type": "clip_vision_model"},
        "image_token_id": IMAGE,
    }
    pictures = hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size={"height": 16, "width": 16})
    chat = template(answer="assistant:")
    return settings, hf.LlavaProcessor(pictures, tokenizer(), 8, "default", chat, num_additional_image_tokens=1)


def _idefics(_):
    settings = {
        "text_config": DECODER | {"model_type": "llama"},
        "vision_config": TOWER,
        "image_token_id": IMAGE,
        "pad_token_id": PAD,
        "scale_factor": 2,
    }
    pictures = hf.Idefics3ImageProcessor(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
    return settings, hf.Idefics3Processor(pictures, tokenizer(), 1, template(answer="assistant:"))


def _paligemma(_):
    settings = {
        "text_config": DECODER | {"model_type": "gemma"},
        "vision_config": TOWER | {"model_type": "siglip_vision_model", "vision_use_head": False},
        "image_token_index": IMAGE,
        "projection_dim": 32,
        "hidden_size": 32,
        "tie_word_embeddings": False,
    }
    pictures = hf.SiglipImageProcessor(size={"height": 16, "width": 16})
    pictures.image_seq_length = 4
    return settings, hf.PaliGemmaProcessor(pictures, tokenizer("$A", extra_special_tokens={"image_token": "<image>"}))


def _gemma3(_):
    settings = {
        "text_config": DECODER | WINDOW,
        "vision_config": TOWER,
        "mm_tokens_per_image": 4,
        "image_token_index": SOFT,
        "boi_token_index": VISION,
        "eoi_token_index": VISION_END,
        "tie_word_embeddings": False,
    }
    words = tokenizer(extra_special_tokens={"image_token": "<soft>", "boi_token": "<vision>", "eoi_token": "</vision>"})
    pictures = hf.Gemma3ImageProcessor(size={"height": 16, "width": 16})
    return settings, hf.Gemma3Processor(pictures, words, template("<vision>"), 4)


PICTURE_MODELS = {
    "llava": _llava,
    "idefics3": _idefics,
    "smolvlm": _idefics,
    "paligemma": _paligemma,
    "gemma3": _gemma3,
    **dict.fromkeys(["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5"], _qwen),
}


def picture_model(family, folder, **text_settings):
    settings, processor = PICTURE_MODELS[family](family)
    settings["text_config"] |= text_settings
    return save(hf.AutoModelForImageTextToText, hf.AutoConfig.for_model(family, **settings), folder, processor)


def noise(*sizes):
    """Pictures of these widths and heights."""
    random = np.random.default_rng(0)
    return [Image.fromarray(random.integers(0, 256, (high, wide, 3), dtype=np.uint8)) for wide, high in sizes]

"""SigLIP and CLIP with a few thousand random weights."""

import transformers as hf
from tiny_models import IDS, LAYERS, TOWER, save, tokenizer

LENGTH = 24


def matcher(family, folder):
    text = IDS | LAYERS | {"max_position_embeddings": LENGTH}
    config = hf.AutoConfig.for_model(family, text_config=text, vision_config=TOWER)
    if family == "siglip":
        pictures = hf.SiglipImageProcessor(size={"height": 16, "width": 16})
        return save(hf.AutoModel, config, folder, hf.SiglipProcessor(pictures, tokenizer("$A </s>")))
    pictures = hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size={"height": 16, "width": 16})
    return save(hf.AutoModel, config, folder, hf.CLIPProcessor(pictures, tokenizer("<s> $A </s>")))

"""Finding pretrained models, on the Hugging Face hub or in a folder."""

from __future__ import annotations

from pathlib import Path
from types import ModuleType

import huggingface_hub

_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]


def model_folder(name: str | Path) -> Path:
    """The folder of a model: ``name`` itself if it is one, or else the hub's copy, downloaded once."""
    if Path(name).is_dir():
        return Path(name)
    try:
        cached = Path(huggingface_hub.snapshot_download(str(name), allow_patterns=_FILES, local_files_only=True))
        if (cached / "config.json").exists() and any(cached.glob("*.safetensors")):
            return cached
    except (OSError, ValueError):
        pass
    try:
        return Path(huggingface_hub.snapshot_download(str(name), allow_patterns=_FILES))
    except Exception as error:  # The hub's client raises its HTTP library's errors, which differ between versions.
        raise OSError(
            f"'{name}' is not a folder, and could not be fetched from the Hugging Face hub ({type(error).__name__}). "
            f"Check the name. Without a connection, run `hf download {name} --local-dir FOLDER` elsewhere, copy "
            "the folder here, and give that local folder in place of the name."
        ) from error


def import_transformers() -> ModuleType:
    """The ``transformers`` package, or an error that says how to install it."""
    try:
        import transformers
    except ImportError as error:
        raise ImportError(
            'This needs the transformers extra. In the pragmatics checkout, run: pip install ".[transformers]"'
        ) from error
    transformers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    return transformers

"""The files of a pretrained DistilBERT. Importing this module takes seconds."""

from collections.abc import Callable
from typing import Any

import transformers
from safetensors import SafetensorError
from tokenizers import Tokenizer

from edge_ids.errors import EdgeIdsError

DISTILBERT = "distilbert/distilbert-base-uncased"


def load_tokenizer(name: str | None, tokens: int) -> Tokenizer:
    config = load_pretrained(transformers.AutoConfig.from_pretrained, name)
    if config.model_type != "distilbert" or config.max_position_embeddings < tokens:
        raise EdgeIdsError(
            f"{name} is not a DistilBERT that reads {tokens} tokens; give another --text-encoder."
        )
    tokenizer: Tokenizer = load_pretrained(transformers.AutoTokenizer.from_pretrained, name).backend_tokenizer
    if not config.vocab_size / 2 < tokenizer.get_vocab_size() <= config.vocab_size:
        raise EdgeIdsError(f"{name} lacks the vocabulary of its model; copy its tokenizer's files there too.")
    return tokenizer


def load_pretrained(loader: Callable[..., Any], name: str | None, **arguments: Any) -> Any:
    settings: Any = transformers.logging
    settings.set_verbosity_error()  # it would list the language-modelling weights that are not used
    settings.disable_progress_bar()
    try:
        return loader(name or DISTILBERT, trust_remote_code=False, **arguments)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).splitlines()[0][:200].rstrip(". ")
        raise EdgeIdsError(
            f"The text encoder {name or DISTILBERT} could not be loaded ({cause}); "
            "check the connection, or give --text-encoder a folder that holds it."
        ) from error

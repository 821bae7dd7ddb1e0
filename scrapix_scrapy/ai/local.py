"""A sentence-embedding model in ONNX, run on this machine."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation
from xxhash import xxh3_128

from scrapix_scrapy.config.features import Embeddings
from scrapix_scrapy.content.split.lengths import cut
from scrapix_scrapy.errors import ConfigError

_WINDOW_CHARS, _WINDOW_TOKENS = 1000, 512
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_KEY = "features.embeddings"


class LocalModel:
    def __init__(self, options: Embeddings) -> None:
        # ONNX Runtime reports on its use unless it is told not to before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        self._options, name = options, options.model_name
        weights, tokenizer = _find(name, _WEIGHTS), _find(name, ("tokenizer.json",))
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
            self._session = onnxruntime.InferenceSession(
                weights, providers=["CPUExecutionProvider"]
            )
            size = len(self.embed("a first text", ""))
        except Exception as error:  # noqa: BLE001 - neither library's errors have a base class
            fault = " ".join(str(error).split())[:300]
            raise ConfigError(f"{_KEY}.model: cannot run {name}: {fault}") from None
        if options.dimensions and size < options.dimensions:
            raise ConfigError(f"{_KEY}.dimensions: {name} gives at most {size}")
        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, xxh3_128).hexdigest()
        self.identity = f"{digest} {options.pooling}"
        """Equal for models that give equal vectors, wherever their files are."""

    def embed(self, text: str, prefix: str) -> list[float]:
        """Such models read a few paragraphs at most, so a longer text is the mean of its parts."""
        parts = [len(part) * self._window(prefix + part) for part in cut(text, _WINDOW_CHARS)]
        vector = np.sum(parts, axis=0)[: self._options.dimensions]
        return (vector / (np.linalg.norm(vector) or 1)).tolist()  # type: ignore[no-any-return]

    def _window(self, text: str) -> np.ndarray:
        tokens = self._tokenizer.encode(text, padding=None, truncation=Truncation(_WINDOW_TOKENS))
        ids = np.array([tokens.ids], np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {each.name: known[each.name] for each in self._session.get_inputs()}
        states: np.ndarray = self._session.run(None, inputs)[0][0]
        if states.ndim == 1:
            return states
        return np.asarray(states[0] if self._options.pooling == "cls" else states.mean(axis=0))


def _find(model: str, names: tuple[str, ...]) -> Path:
    """The first of the files that the model has, in a folder or on the hub."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if found := next((folder / name for name in names if (folder / name).is_file()), None):
            return found
        raise ConfigError(f"{_KEY}.model: the folder {model} has no {' or '.join(names)}")
    if not _HUB_NAME.fullmatch(model):
        raise ConfigError(f"{_KEY}.model: {model} is neither a folder nor a name like owner/model")

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    fault = ""
    # What was downloaded once is used as it is: a newer model's vectors would not fit the index.
    for is_offline in (True, False):
        for name in names:
            try:
                return Path(hf_hub_download(model, name, local_files_only=is_offline))
            except Exception as error:  # noqa: BLE001 - the hub's and its HTTP client's alike
                fault = type(error).__name__
    raise ConfigError(
        f"{_KEY}.model: {model} is not a folder, and the Hugging Face hub did not give its "
        f"{names[0]} ({fault})"
    )

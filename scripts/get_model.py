"""Download the embedding model that the tests run, unless the Hugging Face cache has it."""

from huggingface_hub import hf_hub_download, try_to_load_from_cache

MODEL = "Xenova/all-MiniLM-L6-v2"

for name in ("tokenizer.json", "onnx/model.onnx"):
    if not isinstance(try_to_load_from_cache(MODEL, name), str):
        hf_hub_download(MODEL, name)

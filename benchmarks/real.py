"""Real images, text and embeddings, from installed packages and a public model."""

import ast
import re
import sysconfig
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.feature_extraction.text import CountVectorizer

_MODEL = "Xenova/all-MiniLM-L6-v2"
_EMBEDDINGS = Path("build/embeddings.npy")
_SENTENCES = 20_000


def image_patches():
    """12 × 12 colour patches of scikit-learn's two sample photographs."""
    images = load_sample_images().images
    patches = [
        extract_patches_2d(image, (12, 12), max_patches=50_000, random_state=0) for image in images
    ]
    return np.concatenate(patches).reshape(-1, 12 * 12 * 3)


@cache
def _docstrings():
    """Those of Python's standard library, SciPy, pandas and scikit-learn."""
    packages = Path(sysconfig.get_path("purelib"))
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    for name in ("scipy", "pandas", "sklearn"):
        paths += sorted(
            path for path in (packages / name).rglob("*.py") if "tests" not in path.parts
        )
    documented = (ast.FunctionDef, ast.ClassDef, ast.Module)
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    texts = (ast.get_docstring(node) for node in nodes if isinstance(node, documented))
    return list(dict.fromkeys(filter(None, texts)))


def term_counts():
    counts = CountVectorizer(min_df=3, dtype=np.float64).fit_transform(_docstrings())
    return sparse.csr_array(counts)


def embeddings():
    """Sentences of those docstrings, embedded by all-MiniLM-L6-v2. Computed once, then kept."""
    if not _EMBEDDINGS.exists():
        prose = " ".join(" ".join(_docstrings()).split())
        sentences = list(dict.fromkeys(re.findall(r"[A-Z][A-Za-z ,'-]{20,90}\.", prose)))
        _EMBEDDINGS.parent.mkdir(exist_ok=True)
        np.save(_EMBEDDINGS, _embed(sorted(sentences[:_SENTENCES], key=len)))
    return np.random.default_rng(0).permutation(np.load(_EMBEDDINGS))


def _embed(sentences):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    network = InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    batches = []
    for start in range(0, len(sentences), 128):
        encoded = tokenizer.encode_batch(sentences[start : start + 128])
        ids, mask = (
            np.array([getattr(e, name) for e in encoded]) for name in ("ids", "attention_mask")
        )
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        pooled = np.einsum("btd,bt->bd", network.run(None, inputs)[0], mask.astype(np.float32))
        batches.append(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
    return np.concatenate(batches)

"""Writes the workload `lake` as OUT_DIR/lake/: `lake.py OUT_DIR [ROWS]`.

It is text embeddings in plain Parquet, whose array type allows nulls. Making it needs Debian's
wordnet-base, and downloads the model all-MiniLM-L6-v2 from huggingface.co.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

from workloads import PARQUET_FILES, Matrix, glosses, load

MODEL = "Xenova/all-MiniLM-L6-v2"


def embed(texts: list[str]) -> Matrix:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(24)
    tokenizer.enable_padding()
    model, sums = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx")), []
    for first in range(0, len(texts), 64):
        ids = np.array([text.ids for text in tokenizer.encode_batch(texts[first : first + 64])])
        mask = np.sign(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums.append(np.einsum("btc,bt->bc", model.run(None, inputs)[0], mask))
    return normalize(np.concatenate(sums))


def blend(sources: Matrix, count: int, reach: int = 600) -> Matrix:
    """Mix glosses that WordNet lists near each other, with near copies and one common row."""
    random = np.random.default_rng(0)
    first = random.integers(len(sources), size=count)
    second = (first + random.integers(-reach, reach, size=count)) % len(sources)
    rows = normalize(sources[first] + sources[second])
    copies, originals = random.choice(count, (2, count // 10), replace=False)
    noise = normalize(random.standard_normal(rows[copies].shape))
    rows[copies] = normalize(rows[originals] + random.uniform(0, 0.6, (len(copies), 1)) * noise)
    rows[random.choice(count, count // 50, replace=False)] = rows[0]
    return rows.astype(np.float32)


def sentences(data: Path) -> Matrix:
    """Return the embeddings of all glosses. They take minutes, and so are kept in `data`."""
    if not (data / "sentences.npy").exists():
        np.save(data / "sentences.npy", embed(glosses()).astype(np.float32))
    return load(data, "sentences")


def large(data: Path) -> Matrix:
    return blend(sentences(data), 1_000_000, reach=3000)


def write_rows(rows: Matrix, folder: Path) -> None:
    for number, part in enumerate(np.array_split(rows, PARQUET_FILES)):
        table = pa.table({"features": pa.array(list(part))})
        pq.write_table(table, folder / f"part-{number}.parquet", row_group_size=50_000)


def write(out: Path, count: int = 100_000) -> None:
    (out / "lake").mkdir(parents=True, exist_ok=True)
    write_rows(blend(embed(glosses()[::5]), count), out / "lake")
    # This file comes last, since make takes it as the sign that the workload is complete.
    (out / "lake/_SUCCESS").touch()


if __name__ == "__main__":
    write(Path(sys.argv[1]), *map(int, sys.argv[2:]))

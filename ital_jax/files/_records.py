"""Formats that name their own columns, so that there is no header to find: Parquet, JSON Lines and RIS."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ital_jax.files._limits import MOST_BYTES, check_cells

PARQUET = (".parquet", ".pq")


def parquet_parts(path: Path) -> list[Path]:
    """The Parquet files in a folder and below it, if most of its files are that. Hidden files do not count."""
    files = [file for file in path.rglob("*.*") if not any(name[0] in "._" for name in file.relative_to(path).parts)]
    parts = sorted(file for file in files if file.suffix.lower() in PARQUET and file.is_file())
    return parts if 2 * len(parts) >= len(files) else []


def read_parquet(path: Path) -> pd.DataFrame:
    """A file, or a folder of parts. Lines count as if a header came first."""
    from pyarrow import dataset

    parts = [str(part) for part in (parquet_parts(path) if path.is_dir() else [path])]
    data = dataset.dataset(parts, partitioning="hive", partition_base_dir=str(path))
    check_cells(data.count_rows() * len(data.schema))
    batches, size = [], 0
    for batch in data.to_batches(batch_size=2**13):
        batches.append(batch)
        if (size := size + batch.nbytes) > 2 * MOST_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MOST_BYTES >> 19} MB; leave out rows or columns")
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # As floats, IDs would lose digits.
    table = pa.Table.from_batches(batches, data.schema).flatten().to_pandas(types_mapper=whole.get)
    table = table.reset_index(drop=table.index.names == [None])
    return table.set_axis(table.index + 2)


def read_json_lines(text: bytes) -> pd.DataFrame:
    """One object on each line. The fields of nested objects become columns such as `user.name`."""
    check_cells(text.count(b","), MOST_BYTES // 32, "save it as Parquet")
    records = {}
    for line, record in enumerate(text.splitlines(), 1):
        if record.strip():
            try:
                records[line] = dict(json.loads(record, parse_int=str))  # As floats, IDs would lose digits.
            except (ValueError, TypeError):
                raise ValueError(f"line {line} is not one JSON object") from None
    return pd.json_normalize(list(records.values())).set_axis(list(records))


def read_ris(text: bytes, label: str) -> pd.DataFrame:
    """A row for each reference. The column `label` has the decisions that ASReview wrote among the notes, if any."""
    import rispy

    lines = [line for line, content in enumerate(text.splitlines(), 1) if content.startswith(b"TY  -")]
    records = rispy.loads("\n".join(text.decode().splitlines()))
    if len(records) != len(lines) or not records:
        raise ValueError(f"{len(lines)} references start with 'TY  -', but {len(records)} end with 'ER  -'")
    for record in records:
        record |= record.pop("unknown_tag", {})
        notes = record.pop("notes", [])
        decisions = [note for note in notes if note in ("ASReview_relevant", "ASReview_irrelevant")]
        record.setdefault(label, decisions[-1].removeprefix("ASReview_") if decisions else None)
        record["notes"] = [note for note in notes if not note.startswith("ASReview_")]
    table = pd.DataFrame(records, index=lines).map(lambda cell: "; ".join(cell) if isinstance(cell, list) else cell)
    return table if table["notes"].any() else table.drop(columns="notes")

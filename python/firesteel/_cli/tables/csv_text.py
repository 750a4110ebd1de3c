"""Reads a CSV file on the driver with Python's parser, which unlike Spark's has a strict mode."""

import csv
import io
import re
from contextlib import contextmanager
from itertools import chain
from typing import Any, Iterable, Iterator, List

from pyspark import SparkContext
from pyspark.sql import SparkSession

from firesteel._cli.refusal import Refusal

#: This matches a cell between runs of spaces and tabs, in Python and in Java alike.
BETWEEN_BLANKS = '(?:"[^"]*")+(?![^ \t\r\n])|[^ \t\r\n\ufeff]+'
_CHARACTERS_PER_CALL = 1 << 18


@contextmanager
def lines_of(spark: SparkSession, uri: str, encoding: str) -> Iterator[Iterator[str]]:
    """Lend a file's lines with their ends, unpacked and decoded as Spark's reader does it."""
    jvm: Any = spark._jvm
    hadoop, conf = jvm.org.apache.hadoop, spark._jsc.hadoopConfiguration()
    path = hadoop.fs.Path(jvm.java.net.URI(uri))
    if not jvm.java.nio.charset.Charset.isSupported(encoding):
        raise Refusal(f"--encoding {encoding} is unknown. Try utf-8, windows-1252 or utf-16.")
    codec = hadoop.io.compress.CompressionCodecFactory(conf).getCodec(path)
    stream = path.getFileSystem(conf).open(path)
    try:
        if codec is not None:
            stream = codec.createInputStream(stream)
        lines = _split(_chunks(jvm.java.io.InputStreamReader(stream, encoding)))
        # Spark's parser drops a byte-order mark before it looks for empty lines.
        yield chain([next(lines, "").replace("\ufeff", "", 1)], lines)
    finally:
        stream.close()


def records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[List[str]]:
    """Split lines into cells. As for Spark, a blank line without a delimiter is no record."""
    csv.field_size_limit(2**31 - 1)
    blank = " \t\r\n".replace(delimiter.strip(" "), "")
    kept = (line.lstrip("\ufeff") for line in lines if line.strip(blank))
    if delimiter == " ":
        kept = (" ".join(re.findall(BETWEEN_BLANKS, line)) + "\n" for line in kept)
    return csv.reader(kept, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _chunks(reader: Any) -> Iterator[str]:
    gateway: Any = SparkContext._gateway
    characters = gateway.new_array(gateway.jvm.char, _CHARACTERS_PER_CALL)
    while (count := reader.read(characters, 0, _CHARACTERS_PER_CALL)) >= 0:
        yield gateway.jvm.java.lang.String.valueOf(characters, 0, count)


def _split(chunks: Iterable[str]) -> Iterator[str]:
    pending: List[str] = []
    for chunk in chunks:
        pending.append(chunk)
        if "\n" in chunk or "\r" in chunk:
            # The last line may go on in the next chunk, if only with the LF of a CRLF.
            *whole, last = io.StringIO("".join(pending), newline="")
            pending = [last]
            yield from whole
    yield from io.StringIO("".join(pending), newline="")

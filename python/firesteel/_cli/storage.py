"""Handles paths and files on any of Hadoop's file systems."""

import re
from contextlib import closing
from pathlib import Path
from typing import Any, Iterator, List, Tuple

from pyspark.sql import SparkSession

from firesteel._cli.refusal import Refusal


def is_uri(name: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]*:/", name) is not None


def located(name: str, keep_link: bool = False) -> str:
    """Make a local path a URI, since Hadoop would look for it on the cluster's file system."""
    if is_uri(name):
        return name.rstrip("/")
    path = Path(name)
    is_kept = keep_link and path.is_symlink()
    return f"file:{path.parent.resolve() / path.name if is_kept else path.resolve()}"


def pattern_for(name: str, keep_link: bool = True) -> str:
    """Return a path for Spark's readers. Only a URI may have wildcards, which no shell expands."""
    path = located(name, keep_link)
    return path if is_uri(name) else without_wildcards(path)


def without_wildcards(path: str) -> str:
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


class Storage:
    """Reads and writes on the file system that a path is on."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        jvm: Any = spark._jvm
        self._io = jvm.org.apache.commons.io.IOUtils
        self._path = jvm.org.apache.hadoop.fs.Path
        self._files = jvm.org.apache.hadoop.fs.FileSystem.newInstance(
            self._path(path).toUri(), spark._jsc.hadoopConfiguration()
        )
        self._files.setWriteChecksum(False)

    def exists(self, path: str) -> bool:
        return bool(self._files.exists(self._path(path)))

    def is_file(self, path: str) -> bool:
        return bool(self._files.isFile(self._path(path)))

    def is_within(self, path: str, folder: str) -> bool:
        """Tell whether `path` is the folder itself or lies below it."""
        inner, outer = (self._path(each).toString().rstrip("/") for each in (path, folder))
        return f"{inner}/".startswith(f"{outer}/")

    def names_in(self, folder: str) -> List[str]:
        return [each.getPath().getName() for each in self._files.listStatus(self._path(folder))]

    def sizes(self, folder: str, name: str) -> Iterator[Tuple[str, int]]:
        """Yield the path from `folder`, and the size, of each file or empty folder under `name`."""
        path = f"{folder}/{name}"
        if self.is_file(path):
            yield name, self._files.getFileStatus(self._path(path)).getLen()
        elif self.exists(path):
            if not (names := self.names_in(path)):
                yield name, 0
            for inner in names:
                yield from self.sizes(folder, f"{name}/{inner}")

    def has_match(self, pattern: str) -> bool:
        return bool(self._files.globStatus(self._path(pattern)))

    def read_text(self, path: str) -> str:
        with closing(self._files.open(self._path(path))) as stream:
            return str(self._io.toString(stream, "UTF-8"))

    def write_text(self, path: str, text: str) -> None:
        with closing(self._files.create(self._path(path), False)) as stream:
            stream.write(text.encode(errors="replace"))

    def move(self, old: str, new: str) -> None:
        if not self._files.rename(self._path(old), self._path(new)):
            raise Refusal(f"Cannot move {old} to {new}. Nothing has been deleted.")

    def delete(self, path: str) -> None:
        self._files.delete(self._path(path), True)

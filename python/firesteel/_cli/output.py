"""Puts results in place. Nothing is ever replaced but the command's own earlier results."""

import re
import uuid
from argparse import Namespace
from contextlib import contextmanager
from typing import Dict, Iterator, NamedTuple, Sequence

from pyspark.sql import SparkSession

from firesteel._cli.refusal import Refusal
from firesteel._cli.storage import Storage, located

# Release 0.2.0 left no receipt. Its folder is known by its columns.json and its files' names.
_OLD_COLUMNS = r'(?s)\{\s*"numbers":.*"unmarked":.*"thousands":'
_OLD_FILE = r"[a-z]+\.(json|csv|html)|.*/\.?(part-\d+[^/]*|_SUCCESS(\.crc)?)"


class Results(NamedTuple):
    """Names the files and folders that `fit` writes, and that `predict` reads."""

    model: str = "model"
    pipeline: str = "pipeline"
    columns: str = "columns.json"
    assignments: str = "assignments"
    centers: str = "centers.csv"
    report: str = "report.html"

    @staticmethod
    def within(folder: str) -> "Results":
        return Results(*(f"{folder}/{name}" for name in Results()))


class Output:
    """Guards the results' names in a folder. A hidden receipt lists the files written there."""

    def __init__(
        self, spark: SparkSession, folder: str, names: Sequence[str], arguments: Namespace
    ) -> None:
        self.storage = Storage(spark, f"{folder}/")
        self._folder, self._names, self._overwrite = folder, names, arguments.overwrite
        self._receipt = ".firesteel" if names == Results() else f".{names[0]}.firesteel"
        if self.storage.is_file(f"{folder}/"):
            raise Refusal(f"{folder} is a file, not a folder. Change --output.")
        source = located(arguments.input)
        if any(self.storage.is_within(source, f"{folder}/{name}") for name in names):
            raise Refusal(f"The results would replace the input, {source}. Change --output.")
        self._check_free()

    @contextmanager
    def replacing(self) -> Iterator[str]:
        """Lend a folder to write the results to, and move them out of it once all are ready."""
        # The name starts with an underscore, so that Spark's readers skip the unfinished results.
        storage, staging = self.storage, f"{self._folder}/_unfinished-{uuid.uuid4().hex[:8]}"
        is_new = not storage.exists(f"{self._folder}/")
        try:
            yield staging
            storage.write_text(f"{staging}/{self._receipt}", "\n".join(self._files_in(staging)))
            self._check_free()
        except BaseException:
            storage.delete(staging)
            if is_new and storage.exists(self._folder) and not storage.names_in(self._folder):
                storage.delete(self._folder)
            raise
        for name in (self._receipt, *self._names):
            if storage.exists(f"{self._folder}/{name}"):
                storage.move(f"{self._folder}/{name}", f"{staging}/replaced-{name}")
            if storage.exists(f"{staging}/{name}"):
                storage.move(f"{staging}/{name}", f"{self._folder}/{name}")
        storage.delete(staging)

    def _files_in(self, folder: str) -> Dict[str, str]:
        """Return the files under the results' names, each keyed by the line it has in a receipt."""
        sizes = (each for name in self._names for each in self.storage.sizes(folder, name))
        return {f"{size} {file!a}": file for file, size in sizes}

    def _check_free(self) -> None:
        found = self._files_in(self._folder)
        own = self._text_of(self._receipt).splitlines()
        is_fit = self._names == Results()
        if is_fit and not own and re.match(_OLD_COLUMNS, self._text_of(Results().columns)):
            own = [line for line, file in found.items() if re.fullmatch(_OLD_FILE, file)]
        for line in sorted(found.keys() - own, key=found.__getitem__):
            raise Refusal(
                f"{self._folder}/{found[line]} is not known as a result of this command, or has "
                "changed since, so it is never replaced. Move it, or change --output."
            )
        if found and not self._overwrite:
            path = f"{self._folder}/{next(iter(found.values())).partition('/')[0]}"
            raise Refusal(f"{path} exists. Pass --overwrite to replace it, or change --output.")

    def _text_of(self, name: str) -> str:
        path = f"{self._folder}/{name}"
        return self.storage.read_text(path) if self.storage.is_file(path) else ""

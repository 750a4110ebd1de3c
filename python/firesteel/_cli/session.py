"""Runs a subcommand on Spark, with none of Spark's chatter and none of its stack traces."""

import io
import os
import re
import sys
import tempfile
import threading
from argparse import Namespace
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterator

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from firesteel import _jvm
from firesteel._cli.console import say
from firesteel._cli.refusal import Refusal
from firesteel._cli.storage import is_uri, located

_DEFAULTS = {
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "8",
    # With a column for each feature, propagating constraints takes long and gains nothing.
    "spark.sql.constraintPropagation.enabled": "false",
    # With thousands of columns, a plan's text and a cached batch would fill the heap.
    "spark.sql.maxPlanStringLength": "10000",
    "spark.sql.inMemoryColumnarStorage.batchSize": "1000",
    # On Spark 4, queries could not otherwise use the wheel's jar on a cluster.
    "spark.sql.artifact.isolation.enabled": "false",
    # Other programs use the Gregorian calendar before 1582 too, so dates must not be converted.
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
}
_NEEDS = {
    # Seeding depends on the partitions. This gives each file or split its own, on any master.
    "spark.sql.files.openCostInBytes": "1t",
    "spark.sql.caseSensitive": "true",
    # Spark 4 otherwise refuses the encodings in which spreadsheets save on Windows.
    "spark.sql.legacy.javaCharsets": "true",
}
_ADDRESSES = ("spark.driver.bindAddress", "spark.driver.host")
_STDERR = 2
_RELAY_SECONDS = 0.2


def run(name: str, job: Callable[[SparkSession, Namespace], None], arguments: Namespace) -> None:
    if not is_uri(arguments.input) and not Path(arguments.input).exists():
        raise Refusal(f"{arguments.input} does not exist")
    # A name or category that the terminal cannot show is escaped, and does not stop the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    builder = SparkSession.builder.appName(name).config(map=_settings(arguments))
    try:
        with ExitStack() as stack:
            is_loud = "spark.log.level" in dict(arguments.conf)
            spark = builder.getOrCreate() if is_loud else stack.enter_context(_quietly(builder))
            stack.callback(spark.catalog.clearCache)
            # Shuffles hold the table's cells, and Spark would let other users read them in /tmp.
            for folder in _jvm.local_directories(spark):
                os.chmod(folder, 0o700)
            job(spark, arguments)
    except (Py4JJavaError, PySparkException) as error:
        raise Refusal(_cause(error)) from error


def _settings(arguments: Namespace) -> Dict[str, Any]:
    given = {"spark.master": arguments.master, **dict(arguments.conf)}
    defaults = dict(_DEFAULTS)
    if re.fullmatch(r"local(\[.*\])?", given["spark.master"]):
        # A local run has no UI and authenticates its connections. Spark makes up the secret.
        defaults.update({"spark.ui.enabled": "false", "spark.authenticate": "true"})
        # The driver connects to itself, so an address that the user gives must stand for both.
        address = next((given[key] for key in _ADDRESSES if key in given), "127.0.0.1")
        defaults.update(dict.fromkeys(_ADDRESSES, address))
    # Hadoop ignores the process's umask, so it is passed on. Other file systems have their own.
    if located(arguments.output or ".").startswith("file:"):
        os.umask(umask := os.umask(0o077))
        defaults["spark.hadoop.fs.permissions.umask-mode"] = f"{umask:03o}"
    return {**defaults, **given, **_NEEDS}


@contextmanager
def _quietly(builder: SparkSession.Builder) -> Iterator[SparkSession]:
    """Show what the JVM prints once it has started, or all of it if it fails to.

    The launcher and the JVM print before any setting can stop them. So they inherit a file in place
    of standard error, and a thread passes on what is added to it.
    """
    is_over, original = threading.Event(), os.dup(_STDERR)
    with tempfile.NamedTemporaryFile("ab") as log, open(log.name, "rb") as unread:

        def relay() -> None:
            while not is_over.wait(_RELAY_SECONDS):
                _pass_on(unread)

        try:
            os.dup2(log.fileno(), _STDERR)
            spark = builder.getOrCreate()
            unread.read()
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
            _pass_on(unread)
        # Spark's log is off, but a fall-back to MLlib or a misspelt setting must be heard.
        jvm: Any = spark._jvm
        log4j = jvm.org.apache.logging.log4j
        log4j.core.config.Configurator.setLevel("firesteel", log4j.Level.WARN)
        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        try:
            yield spark
        finally:
            is_over.set()
            thread.join()
            _pass_on(unread)


def _pass_on(log: IO[bytes]) -> None:
    say(log.read().decode(errors="replace"), sys.stderr, end="")


def _cause(error: Exception) -> str:
    """Return the JVM's outermost and innermost messages, without their stack traces."""
    text = str(error)
    first = text.partition("\n: ")[2] if isinstance(error, Py4JJavaError) else text
    lines = [first.partition("\n")[0], *re.findall(r"^Caused by: (.*)", text, re.MULTILINE)[-1:]]
    preface = r"^((Job aborted.*?)?(\w+\.)+\w+(Exception|Error): )+"
    first, *deeper = (re.sub(preface, "", line) for line in lines)
    return "\n".join([first, *(line for line in deeper if line not in first)])

"""Runs `firesteel predict`: it loads the fit, checks the new table, and writes the scored rows."""

import re
from argparse import Namespace
from dataclasses import replace
from typing import Any, Tuple

from pyspark.ml import PipelineModel
from pyspark.ml.clustering import KMeansModel
from pyspark.sql import DataFrame, SparkSession

from firesteel import _jvm
from firesteel._cli import storage, wording
from firesteel._cli.console import say
from firesteel._cli.output import Output, Results
from firesteel._cli.preparation import scoring, stages, values
from firesteel._cli.preparation.features import Features
from firesteel._cli.refusal import Refusal
from firesteel._cli.report import terminal
from firesteel._cli.report.findings import about_the_rest, largest
from firesteel._cli.report.terminal import Terminal
from firesteel._cli.tables import reading
from firesteel._cli.tables.table import Table


def run(spark: SparkSession, arguments: Namespace) -> None:
    folder, _, name = storage.located(arguments.output).rpartition("/")
    output = Output(spark, folder, [name], arguments)
    features, pipeline = _load(spark, arguments.fitted)
    if arguments.add_distance and not isinstance(pipeline.stages[-1], KMeansModel):
        raise Refusal("--add-distance needs a model of --algorithm kmeans.")
    # `spark.sql.extensions` needs the jar as the session starts, and the wheel adds it later.
    _jvm.scala_object(_jvm.package().sql, "FastTransform").install(spark._jsparkSession)
    features = replace(
        features,
        missing=arguments.missing or features.missing,
        marks=features.marks + arguments.missing_marks,
    )
    # A new file most likely writes its numbers as the fit's file did.
    if arguments.decimal is None and arguments.thousands is None:
        arguments.decimal, arguments.thousands = features.decimal, features.thousands

    table = reading.read(spark, arguments)
    _check_for_columns(table, features, arguments)
    cells = values.kept(scoring.read(table, features, pipeline, {}), table)
    census = values.take_census(cells, table, features, is_fit=False)
    table.check_cells(table.positions(features.numbers))
    rows, told = values.usable(cells, features), Terminal()
    told.note(*table.notes, *census.notes(features))
    told.warn(*census.warnings(features), *scoring.new_categories(rows, features, pipeline))
    _show_sizes(rows, pipeline)

    scored = scoring.score(table, features, pipeline, arguments.add_distance)
    with output.replacing() as staging:
        _save(scored, table, output.storage, staging, name)
    say(f"Wrote {wording.counted(census.rows, 'row')} to {arguments.output}")


def _save(rows: DataFrame, table: Table, files: storage.Storage, folder: str, name: str) -> None:
    """Write one file if the name has a format's suffix, and otherwise a folder."""
    suffix = re.search(r"\.(csv|parquet)$", name.lower())
    if not suffix:
        return table.save(rows, f"{folder}/{name}")
    table.save(rows.coalesce(1), f"{folder}/parts", suffix[1])
    [part] = (each for each in files.names_in(f"{folder}/parts") if each.startswith("part-"))
    # The file's checksum is deleted, or Spark would refuse the file once somebody has edited it.
    files.delete(f"{folder}/parts/.{part}.crc")
    files.move(f"{folder}/parts/{part}", f"{folder}/{name}")


def _check_for_columns(table: Table, features: Features, arguments: Namespace) -> None:
    try:
        table.positions(features.names)
    except Refusal as refusal:
        hint = table.hint
        if re.fullmatch("_c[0-9]+", features.names[0]) and arguments.header is None:
            hint = "If the file has no header, pass --header no."
        problem = f"{arguments.input} lacks a feature of the fit. {refusal} {hint}"
        raise Refusal(problem.strip()) from None


def _show_sizes(rows: DataFrame, pipeline: PipelineModel) -> None:
    model: Any = pipeline.stages[-1]
    sizes = [0] * model.getK()
    counts = pipeline.transform(rows).groupBy(model.getPredictionCol()).count()
    for cluster, size in counts.collect():
        sizes[cluster] = size
    say(f"Rows scored: {sum(sizes):,}\n")
    say(terminal.sizes([cluster for cluster in largest(sizes) if sizes[cluster]], sizes))
    say(about_the_rest([size for size in sizes if size]))


def _load(spark: SparkSession, folder: str) -> Tuple[Features, PipelineModel]:
    saved = Results.within(storage.located(folder))
    files = storage.Storage(spark, saved.pipeline)
    if not (files.exists(saved.pipeline) and files.exists(saved.columns)):
        cure = "Name the folder that `firesteel fit` wrote."
        if files.exists(saved.model):
            cure = "Release 0.1.0 did not write them, so run `firesteel fit` again."
        raise Refusal(f"{folder} lacks {Results().pipeline}/ or {Results().columns}. {cure}")
    try:
        features = Features.from_json(files.read_text(saved.columns))
    except (ValueError, TypeError) as error:
        raise Refusal(f"{saved.columns} is damaged, or from a later release: {error}") from error
    # MLlib takes a bare comma for the start of another path.
    pattern = storage.pattern_for(folder).replace(",", "{\\,}")
    return features, stages.without_check(PipelineModel.load(f"{pattern}/{Results().pipeline}"))

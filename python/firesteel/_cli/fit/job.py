"""Runs `firesteel fit`: it reads and prepares the table, trains, and writes the results."""

from argparse import Namespace
from typing import Any, Optional

from pyspark.ml import PipelineModel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from firesteel._cli import storage, wording
from firesteel._cli.console import say
from firesteel._cli.fit import training
from firesteel._cli.output import Output, Results
from firesteel._cli.preparation import auto, identifiers, scoring, stages, values
from firesteel._cli.preparation.features import Features, choose
from firesteel._cli.preparation.stages import Preparation
from firesteel._cli.refusal import PreparationRefusal, Refusal
from firesteel._cli.report import centers, page, profiling, scatter, terminal
from firesteel._cli.report.findings import Findings, about_the_rest
from firesteel._cli.report.terminal import Terminal
from firesteel._cli.tables import reading, sample
from firesteel._cli.tables.table import Table
from firesteel.ml.clustering import FitReport, GaussianMixtureModel

_DEFAULTS = {"max_iter": 20, "restarts": 1, "scale": "none"}
_PREPARING = "columns exclude categorical missing missing_marks no_marks_in log clip scale"


def run(spark: SparkSession, arguments: Namespace) -> None:
    is_prepared = any(getattr(arguments, key) for key in _PREPARING.split())
    is_implied = arguments.auto is None and not is_prepared
    arguments.auto = arguments.auto or is_implied
    try:
        _fit(spark, arguments)
    except PreparationRefusal as refusal:
        if is_implied:
            raise Refusal(f"{refusal} Add --auto too, or that option turns it off.") from None
        raise


def _fit(spark: SparkSession, arguments: Namespace) -> None:
    training.check_options(arguments)
    folder = arguments.output or f"{reading.stem(arguments.input)}-{arguments.algorithm}"
    output = Output(spark, storage.located(folder), Results(), arguments)
    table, told = reading.read(spark, arguments), Terminal()
    for key in ("columns", "exclude", "categorical", "no_marks_in", "log"):
        if names := getattr(arguments, key):
            setattr(arguments, key, [table.name(at) for at in table.positions(names)])
    if arguments.auto:
        told.note(*auto.complete(table, arguments))
    for key, default in _DEFAULTS.items():
        if getattr(arguments, key) is None:
            setattr(arguments, key, default)

    features = choose(table, arguments)
    weight = None if arguments.weight_column is None else table.free_name("_weight")
    others = {weight: values.read_weights(table, arguments.weight_column)} if weight else {}
    cells = values.kept(values.read(table, features, others), table)
    rows = _check(cells, table, features, arguments, told)
    preparation = stages.fit(rows, table, features, arguments)
    training_rows = preparation.rows.select(
        sql.col(preparation.features_column).alias("features"),
        *([sql.col(weight).alias("weight")] if weight else []),
    )
    choice = training.train(training_rows, arguments)
    model, pipeline = choice.model, _pipeline(preparation, choice.model, table, weight)
    profile = profiling.describe(preparation, pipeline.stages[-1], choice.centers)
    findings = Findings(arguments, preparation, training_rows, choice, FitReport.of(model), profile)
    dots, original = scatter.sample(findings), centers.in_original_units(findings)
    _show(findings, dots.separation, told)
    html = page.html(findings, dots, original, told)

    with output.replacing() as staging:
        staged = Results.within(staging)
        model.save(staged.model)
        stages.with_check(pipeline, features).save(staged.pipeline)
        output.storage.write_text(staged.columns, features.to_json())
        scored = scoring.score(table, features, pipeline, arguments.add_distance)
        table.save(scored, staged.assignments)
        output.storage.write_text(staged.report, html)
        if original:
            output.storage.write_text(staged.centers, centers.as_csv(original, findings.sizes))
        else:
            told.note("The centres have too many values for centers.csv. They are in model/.")
    say(f"Wrote the report, assignments, centres and model for k = {model.getK()} to {folder}")


def _check(
    cells: DataFrame, table: Table, features: Features, arguments: Namespace, told: Terminal
) -> DataFrame:
    """Refuse what cannot be clustered, say what will be, and return those rows."""
    census = values.take_census(cells, table, features, is_fit=True)
    checked = table.positions(features.numbers)
    if not arguments.columns:
        told.warn(*table.check_names(checked))
    table.check_cells(checked)
    if not census.rows:
        raise Refusal(f"{arguments.input} has no rows")
    for name, count in census.missing.items():
        if count == census.rows:
            option = wording.option("--exclude", name)
            raise PreparationRefusal(f"Column {name!r} has no value in any row. Pass {option}.")
    if features.missing == "drop" and census.incomplete == census.rows:
        raise Refusal(
            f"Every row lacks a value: {wording.by_column(census.missing)}. Pass --missing impute, "
            "or leave columns out with --exclude."
        )

    told.note(f"Features: {wording.listed(features.names)}")
    unused = [name for name in table.names if name and name not in features.names]
    if unused and not arguments.auto:
        told.note(f"Not used: {wording.listed(unused)}")
    if not arguments.auto and not arguments.columns:
        columns = sample.of(table, checked, arguments.missing_marks)
        for name in (column.name for column in columns if identifiers.is_one(column)):
            option = wording.option("--exclude", name)
            told.warn(f"Column {name!r} looks like an identifier. Pass {option}, or add --auto.")
    told.note(*table.notes, *census.notes(features))
    told.warn(*census.warnings(features))
    return values.usable(cells, features)


def _pipeline(
    preparation: Preparation, model: Any, table: Table, weight: Optional[str]
) -> PipelineModel:
    """Append the model to the stages, with output columns that clash with none of the table's."""
    last = model.copy().setFeaturesCol(preparation.features_column)
    last.setPredictionCol(table.free_name("prediction"))
    if isinstance(last, GaussianMixtureModel):
        last.setProbabilityCol(table.free_name("probability"))
    if weight:
        last.set(last.weightCol, weight)
    return PipelineModel([*preparation.stages, last])


def _show(findings: Findings, separation: str, told: Terminal) -> None:
    say(f"Rows clustered: {sum(findings.sizes):,}\n")
    say(f"{findings.choice.comparison or terminal.scores(findings)}\n\n{separation}\n")
    descriptions = map(findings.description, findings.described)
    say(terminal.sizes(findings.described, findings.sizes, descriptions))
    say(about_the_rest(findings.sizes))
    told.warn(*findings.warnings())

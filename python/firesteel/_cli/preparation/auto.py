"""`--auto` fills in the options that the user has not given. It does nothing that they cannot."""

from argparse import Namespace
from typing import Any, Dict, List, Tuple

from firesteel._cli import wording
from firesteel._cli.preparation import roles
from firesteel._cli.refusal import Refusal
from firesteel._cli.tables import sample
from firesteel._cli.tables.table import Table


def complete(table: Table, arguments: Namespace) -> List[str]:
    """Fill `arguments` in, and return notes that say what was chosen and why."""
    taken = [*arguments.exclude, *filter(None, [arguments.weight_column])]
    wanted = [*(arguments.columns or []), *arguments.categorical, *arguments.log]
    positions = sorted({*table.positions(wanted)})
    if not arguments.columns:
        free = {*table.scalars, *table.vectors} - {*table.positions(taken)}
        positions = sorted({*positions} | free)

    if any(at in table.vectors for at in positions):
        others = [table.name(at) for at in positions if at in table.numeric]
        left_out = {name: "the vectors are the features" for name in others if name not in wanted}
        chosen: Dict[str, Any] = {"exclude": list(left_out)}
    else:
        chosen, left_out = _for_scalars(table, positions, wanted, arguments)
    chosen.update(max_iter=100)
    if arguments.algorithm == "kmeans":
        chosen.update(restarts=5, skip_outlier_splits=len(arguments.k) > 1)

    options = []
    for key, value in chosen.items():
        given, option = getattr(arguments, key), f"--{key.replace('_', '-')}"
        if isinstance(value, list):
            if added := [each for each in value if each not in given]:
                setattr(arguments, key, given + added)
                options.append(wording.option(option, *added))
        elif value and (given is None or given is False):
            setattr(arguments, key, value)
            options.append(option if value is True else f"{option} {value}")
    notes = [f"In place of --auto, you can pass: {' '.join(options)}"] if options else []
    if left_out:
        reasons = (f"{name} ({reason})" for name, reason in left_out.items())
        notes.append(f"Left out: {wording.listed(reasons)}")
    return notes


def _for_scalars(
    table: Table, positions: List[int], wanted: List[str], arguments: Namespace
) -> Tuple[Dict[str, Any], Dict[str, str]]:
    unnamed = [at for at in positions if at in table.unnamed and table.name(at) not in wanted]
    positions = [at for at in positions if at not in unnamed]
    if not arguments.columns:
        # Without a header, the first row's cells would be judged as names.
        table.check_names(positions)
    columns = sample.of(table, positions, arguments.missing_marks)
    if positions and not columns:
        raise Refusal(f"{arguments.input} has no rows")
    judged = roles.judge(columns, wanted, arguments.categorical)
    left_out = {**{table.name(at): "no name" for at in unnamed}, **judged.left_out}
    if not judged.numbers and not judged.categories:
        reasons = wording.listed(f"{name!r} ({reason})" for name, reason in left_out.items())
        raise Refusal(f"--auto finds no column to cluster by: {reasons}. {table.hint}".strip())

    usual = {mark for at in table.positions(judged.numbers) for mark in table.usual_marks(at)}
    marks = sorted({*judged.marks, *usual})
    # A word that marks a missing number may be a true category elsewhere, as NA is for a region.
    words = {mark for mark in marks if mark.isalpha()}
    texts = [it for it in columns if it.name in judged.categories]
    needs_scaling = bool(judged.numbers) and not judged.share_a_scale
    chosen = {
        "exclude": [table.name(at) for at in table.numeric if table.name(at) in left_out],
        "categorical": judged.categories,
        # Values are imputed even if none is missing now, so that a later file can be scored.
        "missing": "impute",
        "missing_marks": marks,
        "no_marks_in": [column.name for column in texts if words & {*column.texts}],
        "log": judged.skewed,
        "clip": needs_scaling,
        "scale": "standard" if needs_scaling else None,
    }
    return chosen, left_out

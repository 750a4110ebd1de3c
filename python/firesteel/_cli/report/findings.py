"""Gathers what a fit found, once for everything that reports it."""

from argparse import Namespace
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Dict, List, Optional, Sequence

from pyspark.sql import DataFrame

from firesteel._cli import wording
from firesteel._cli.preparation.stages import Preparation
from firesteel.ml.clustering import ClusterProfile, FitReport, GaussianMixtureModel, KSearch

#: Of more clusters than this, only the largest are described.
MOST_DESCRIBED = 20


def largest(sizes: Sequence[int]) -> List[int]:
    """Return the clusters to show, largest first."""
    return sorted(range(len(sizes)), key=lambda cluster: -sizes[cluster])[:MOST_DESCRIBED]


def about_the_rest(sizes: Sequence[int]) -> str:
    """Return a sentence on the clusters that are not among the `largest`, if there are any."""
    if len(sizes) <= MOST_DESCRIBED:
        return ""
    median = wording.counted(sorted(sizes)[len(sizes) // 2], "row")
    return (
        f"These are the {MOST_DESCRIBED} largest of {len(sizes):,} clusters. The median one has "
        f"{median}, and the smallest {min(sizes):,}."
    )


@dataclass(frozen=True)
class Choice:
    """Holds the model of the best k, and the scores that it was chosen by."""

    model: Any
    #: Each k has a silhouette, which is NaN if all rows fall in one cluster.
    silhouettes: Dict[int, float]
    #: Only k-means has a search, which holds further scores.
    search: Optional[KSearch]

    @cached_property
    def centers(self) -> Sequence[Any]:
        """Return the centres, which are fewer than k if there are fewer distinct rows."""
        if isinstance(self.model, GaussianMixtureModel):
            return [gaussian.mean.toArray() for gaussian in self.model.gaussians]
        return list(self.model.clusterCenters())

    @property
    def comparison(self) -> Optional[KSearch]:
        """Return the search if it compared several values of k."""
        return self.search if len(self.silhouettes) > 1 else None


@dataclass(frozen=True)
class Findings:
    arguments: Namespace
    preparation: Preparation
    #: These rows have the column `features` and perhaps `weight`.
    training_rows: DataFrame
    choice: Choice
    fit: FitReport
    #: This is `None` if there are too many clusters and features to describe.
    profile: Optional[ClusterProfile]

    @cached_property
    def sizes(self) -> List[int]:
        return self.fit.clusterSizes[: len(self.choice.centers)]

    @property
    def model(self) -> Any:
        return self.choice.model

    @property
    def described(self) -> List[int]:
        return largest(self.sizes)

    def description(self, cluster: int) -> str:
        if not self.sizes[cluster]:
            return "no rows"
        if self.profile is None:
            return ""
        return self.profile.descriptions[cluster] or "near the average in every column"

    def warnings(self) -> List[str]:
        arguments, search = self.arguments, self.choice.search
        cure = "" if arguments.auto else " Add --auto, which clips outliers."
        found = [warning + cure for warning in (search.warnings if search else [])]
        if len(self.sizes) < self.model.getK():
            cause = "too few rows differ from each other"
            if arguments.algorithm == "bisecting":
                cause = "some clusters did not divide, as happens if their mean is at the origin"
            found.append(
                f"The fit found only {wording.counted(len(self.sizes), 'centre')} for k = "
                f"{self.model.getK():,}, since {cause}."
            )
        # A last iteration in which no row changed cluster has moved no centre either.
        is_cut_short = self.fit.numIter >= arguments.max_iter and self.fit.movedRows[-1:] != [0]
        if is_cut_short and arguments.algorithm != "bisecting":
            limit = wording.counted(arguments.max_iter, "iteration")
            found.append(
                f"The fit stopped at its limit of {limit} before it converged. Raise --max-iter."
            )
        return found

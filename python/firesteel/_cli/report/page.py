"""Writes the report as one HTML file that needs nothing else, with the findings first."""

import base64
import io
from typing import List, Optional

import numpy as np

from firesteel._cli import wording
from firesteel._cli.report import heat_map, markup, scatter
from firesteel._cli.report.centers import Centers
from firesteel._cli.report.findings import Findings, about_the_rest
from firesteel._cli.report.markup import Markup, tag
from firesteel._cli.report.scatter import Sample
from firesteel._cli.report.terminal import Terminal, scores
from firesteel.ml.clustering import KSearch

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2024; background: #fff;
  max-width: 76em; margin: 1.5em auto; padding: 0 1em }
h1 { margin: 0; overflow-wrap: anywhere }
h2, .search h3 { margin: 1.3em 0 0.4em; font-size: 1.25em }
p, li { overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
img, svg { max-width: 100% }
.scroll, .search { overflow-x: auto }
.scroll :is(th, td) { padding: 0.2em 0.7em; text-align: right; white-space: nowrap }
.scroll tr:first-child { border-bottom: 1px solid #9aa0a6 }
.scroll th:first-child { text-align: left }
.clusters tr + tr { border-bottom: 1px solid #e6e8eb }
.clusters :is(th, td):last-child { text-align: left; white-space: normal; min-width: 20em }
.bar { height: 0.8em; min-width: 1px }
.swatch { display: inline-block; width: 0.8em; height: 0.8em; border-radius: 50%;
  margin-right: 0.4em }
.heat { width: 100% }
.heat tr + tr th { font-weight: normal; white-space: normal; overflow-wrap: anywhere;
  min-width: 10em }
.heat td { border: 1px solid #fff }
.key { padding: 0 0.3em }
.striped tr:nth-child(even) { background: #f4f4f4 }
.pair { display: flex; flex-wrap: wrap; gap: 0 2em }
.pair > * { min-width: 0 }
.pair > .picture { flex: 0 1 30em }
.caption { contain: inline-size; font-size: 0.9em; color: #5b6169 }
.warning { background: #fff4d6; border-left: 4px solid #e0a100; padding: 0.4em 0.8em }
svg text { font-size: 13px; text-anchor: middle; fill: #5b6169 }
svg .cluster { font-size: 17px; font-weight: bold; fill: #1c2024; stroke: #fff; stroke-width: 4px;
  paint-order: stroke }
svg .frame { fill: none; stroke: #d5d8dc }
"""
# The page shows at most this much of the centres, and centers.csv has the rest.
_MOST_CENTRES = 100
_MOST_FEATURES = 50


def html(findings: Findings, sample: Sample, centers: Optional[Centers], told: Terminal) -> str:
    title = f"Clusters of {findings.arguments.input}"
    rows, clusters = sum(findings.sizes), sum(map(bool, findings.sizes))
    pair = []
    if findings.profile is not None and findings.profile.columns:
        heat = heat_map.html(findings, findings.profile)
        width = 15 + 4.5 * len(findings.described)
        pair.append(
            tag("section", tag("h2", "What sets them apart"), *heat, style=f"flex:1 1 {width}em")
        )
    if picture := scatter.html(findings, sample):
        pair.append(tag("section", tag("h2", "Where the rows lie"), *picture, class_="picture"))
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<style>{_STYLE}</style>",
        tag("title", title),
        tag("h1", title),
        tag("p", f"{wording.counted(rows, 'row')} in {wording.counted(clusters, 'cluster')}."),
        tag("p", sample.separation),
        *(tag("p", warning, class_="warning") for warning in told.warnings),
        *_clusters(findings),
        tag("div", *pair, class_="pair"),
        *(_centres(findings, centers) if centers else []),
        tag("h2", "How the table was prepared"),
        tag("ul", *(tag("li", note) for note in told.notes)),
        *_search(findings),
        tag("h2", "How the fit ran"),
        tag("p", f"Distance {findings.arguments.distance}. Seed {findings.arguments.seed}."),
        tag("div", Markup(findings.fit.toHtml()), class_="search"),
    ]
    return "\n".join([*parts, "</html>\n"])


def _clusters(findings: Findings) -> List[Markup]:
    rows = []
    for rank, cluster in enumerate(findings.described):
        size = findings.sizes[cluster]
        style = f"width:{7 * size / max(findings.sizes):.2f}em;background:{markup.COLOURS[rank]}"
        bar = tag("div", class_="bar", style=style)
        share = wording.percent(size / sum(findings.sizes))
        cells = (tag("td", it) for it in (f"{size:,}", share, bar, findings.description(cluster)))
        rows.append([tag("th", markup.label(cluster, rank)), *cells])
    table = markup.table(["Cluster", "Rows", "Share", "", "In short"], rows, "clusters")
    rest = about_the_rest(findings.sizes)
    return [table, tag("p", rest, class_="caption")] if rest else [table]


def _centres(findings: Findings, centers: Centers) -> List[Markup]:
    values = centers.values[:_MOST_CENTRES, :_MOST_FEATURES]
    with np.errstate(over="ignore"):
        spreads = np.ptp(np.nan_to_num(values), axis=0)
    first_category = len(centers.names) - sum(map(len, findings.preparation.categories.values()))
    rows = []
    for cluster, centre in enumerate(values):
        texts = [wording.number(*each) for each in zip(centre[:first_category], spreads)]
        texts += map(wording.percent, centre[first_category:])
        cells = (tag("td", text) for text in [f"{findings.sizes[cluster]:,}", *texts])
        rows.append([tag("th", str(cluster)), *cells])
    caption = "In the table's own units."
    if values.shape != centers.values.shape:
        caption += f" These are at most {_MOST_CENTRES} centres and {_MOST_FEATURES} features."
    return [
        tag("h2", "Centres"),
        markup.table(["Cluster", "Rows", *centers.names[:_MOST_FEATURES]], rows, "striped"),
        tag("p", f"{caption} centers.csv has all of the values.", class_="caption"),
    ]


def _search(findings: Findings) -> List[Markup]:
    search = findings.choice.comparison
    if search is None:
        return [tag("h2", "Scores"), tag("p", scores(findings))]
    return [tag("div", Markup(search.toHtml()), class_="search"), _curves(search)]


def _curves(search: KSearch) -> Markup:
    try:
        figure = search.plot()
    except ImportError as missing:
        return tag("p", str(missing), class_="caption")
    spread = max(search.costs) - min(search.costs)
    figure.axes[0].yaxis.set_major_formatter(lambda cost, _: wording.number(cost, spread))
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    data = base64.b64encode(image.getvalue()).decode()
    return Markup(f'<img alt="Scores for each k" src="data:image/svg+xml;base64,{data}">')

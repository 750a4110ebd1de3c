"""Turns a table's columns into features, with Spark's own stages.

`features` says which columns take part, `values` reads and checks their cells, `stages` fits the
pipeline's stages on those, and `scoring` runs a whole pipeline. `auto` chooses the options for all
of this.
"""

"""Presents the `findings` of a fit in the `terminal`, on a `page`, and as a table of `centers`."""

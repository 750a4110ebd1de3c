"""Defines the errors that the command prints without a traceback."""


class Refusal(Exception):
    """Names what is wrong with the input or the options, and the cure."""


class PreparationRefusal(Refusal):
    """Advises an option that prepares the columns, which would turn the default `--auto` off."""

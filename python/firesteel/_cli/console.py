"""Prints in such a way that a closed pipe cannot stop the command before it writes its results."""

import os
import sys
from typing import Optional, TextIO


def say(text: str, stream: Optional[TextIO] = None, end: str = "\n") -> None:
    """Print at once. If the reader has left, as `head` does, the rest is thrown away."""
    stream = stream or sys.stdout
    try:
        print(text, end=end, file=stream, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())

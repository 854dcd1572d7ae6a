"""The options of the commands that read recordings."""

from pathlib import Path
from typing import Annotated

import typer

from sympzoo.cli.options import option

_PANEL = "Reading the files"

Files = Annotated[list[Path], typer.Argument(help="Recordings, as CSV.")]
States = Annotated[str | None, option("The states in order, such as theta,omega.", panel=_PANEL)]
Time = Annotated[str, option("The column of times or timestamps.", panel=_PANEL)]
Inputs = Annotated[str | None, option("The columns of the inputs.", panel=_PANEL)]
PastInputs = Annotated[int, option("Give the model this many earlier inputs too.", panel=_PANEL)]
Trajectory = Annotated[str | None, option("The column that tells runs apart.", panel=_PANEL)]
Observed = Annotated[str | None, option("The measured states, if not all were.", panel=_PANEL)]
Angles = Annotated[str | None, option("The states that wrap around at 2π.", panel=_PANEL)]
Missing = Annotated[bool, option("Take NaN and NA as missing values.", "--missing", panel=_PANEL)]
Decimal = Annotated[str | None, option("The decimal mark, where it is in doubt.", panel=_PANEL)]

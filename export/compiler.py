"""Building C."""

import os
import shlex
import subprocess
from pathlib import Path

from sympzoo.models.errors import SympzooError


def compile_c(sources: list[Path], output: Path, *flags: str) -> None:
    """Build with the compiler that $CC names, or else `cc`."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, "-std=c99", "-O2", *flags, *(str(each.absolute()) for each in sources)]
    try:
        subprocess.run([*command, "-o", output, "-lm"], check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise SympzooError(
            f"C files and FMUs need a C compiler, but {compiler[0]!r} was not found. Install gcc "
            "or clang, or name one in the environment variable CC."
        ) from None
    except subprocess.CalledProcessError as error:
        raise SympzooError(f"{sources[0].name} does not compile:\n{error.stderr[:2000]}") from None

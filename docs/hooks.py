"""For MkDocs: puts the README, the changelog and the examples on the site, with their links."""

import re
import subprocess
from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
PAGES = {"index.md": "README.md", "CHANGELOG.md": "CHANGELOG.md"}


def on_files(files: Files, config: object) -> Files:
    examples = subprocess.check_output(["git", "ls-files", "examples"], cwd=ROOT, text=True).split()
    for name, source in (PAGES | dict(zip(examples, examples, strict=True))).items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """On the site, what lies beside docs/ lies within it."""
    return re.sub(r"\]\((?:docs/|\.\./(?=(?:\.\./)*examples/))", "](", markdown)

"""Rewrites api.md from the docstrings: python docs/api_reference.py"""

import inspect
import re
from pathlib import Path

import sympzoo as sz

# Of a model's many methods, those that users call. Extending describes the others.
MODEL_METHODS = {
    "Model": "__call__ inverse jacobian signature card parameters with_parameters "
    "with_limits with_card",
    "FlowModel": "vector_field with_integrator",
    "PseudoHamiltonian": "energy structure dissipation force mass input_matrix force_period "
    "energy_budget with_force with_damping",
    "GridModel": "force with_force with_points",
    "PdePHNN": "energy potential stencils energy_budget potential_budget with_damping",
}


def section(name: str, thing: object, level: int = 2) -> str:
    call = ""
    if inspect.isroutine(thing):
        parameters = inspect.signature(thing).parameters.values()
        bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        call = re.sub(r"<function .*? at 0x\w+>", "...", str(inspect.Signature(bare)))
    summary, _, details = (inspect.getdoc(thing) or "").partition("\n\n")
    text = f"{'#' * level} `{name}{call}`\n\n{summary}\n\n"
    text += f"```text\n{details}\n```\n\n" if details else ""
    if inspect.isclass(thing):
        public = [k for k, v in vars(thing).items() if k[0] != "_" and _documented_method(v)]
        for member in MODEL_METHODS.get(thing.__name__, "").split() or public:
            text += section(f"{name}.{member}", getattr(thing, member), 3)
    return text


def _documented_method(member: object) -> bool:
    return (inspect.isroutine(member) or isinstance(member, property)) and bool(member.__doc__)


def reference() -> str:
    text = "# API reference\n\nGenerated from the docstrings by `docs/api_reference.py`.\n\n"
    for prefix, package in ("sz", sz), ("sz.export", sz.export), ("sz.plots", sz.plots):
        for name in sorted(package.__all__, key=str.lower):
            if not inspect.ismodule(thing := getattr(package, name)):
                text += section(f"{prefix}.{name}", thing)
    for name in list(MODEL_METHODS)[1:]:
        text += section(f"sz.models.{name}", getattr(sz.models, name))
    return text.rstrip() + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), "utf-8")

"""Everything that pickles of fewpoints 0.1 and 0.2 need in order to open. Nothing else uses it.

Those pickles name classes by their paths of the time, and hold their attributes as they were.
Kernels, estimators, `Sample`, `Goal`, `Summary` and the classes in `samples/` are still as named.
"""

import sys
from types import ModuleType
from typing import Any

from fewpoints.coreset import Coreset, Receipt
from fewpoints.report import Evidence, Origin
from fewpoints.samples import Selection
from fewpoints.settings import Settings
from fewpoints.streaming import Stream, summary
from fewpoints.thinning.goal import Goal
from fewpoints.thinning.problem import Problem


class _Attributes:
    """Stands in for a class that is gone, and only holds what it held."""


class _StreamedCoreset:
    def __setstate__(self, old: dict[str, Any]) -> None:
        renumbered = {"indices": old["indices"], "n_rows": old["_n_rows"], "_receipt": None}
        vars(self).update(vars(old["_of_summary"]) | renumbered)
        self.__class__ = Coreset  # type: ignore[assignment]


def install() -> None:
    summary.Recipe = _Attributes  # type: ignore[attr-defined]
    Stream.__setstate__ = _upgrade_stream  # type: ignore[attr-defined]
    Coreset.__setstate__ = _upgrade_coreset  # type: ignore[attr-defined]
    for path, name, stand_in in [
        ("fewpoints.thinning.methods", "Thinning", _Attributes),
        ("fewpoints.streaming.result", "StreamedCoreset", _StreamedCoreset),
    ]:
        sys.modules[path] = ModuleType(path)
        setattr(sys.modules[path], name, stand_in)


def _upgrade_stream(stream: Stream, old: dict[str, Any]) -> None:
    if "_recipe" in old:  # or else it is a user's subclass, pickled since
        settings = Settings(**vars(old["_recipe"]), n_jobs=old["_n_jobs"])
        kept = old.keys() - {"_recipe", "_n_jobs", "_capacity", "_format"}
        old = {name: old[name] for name in kept} | {"_settings": settings, "_given_seed": None}
    vars(stream).update(old)


def _upgrade_coreset(core: Coreset, old: dict[str, Any]) -> None:
    """These held their sample, so their reports still work."""
    sample, kernel, was = old["_sample"], old["kernel"], old["_problem"]
    columns = list(sample.encoder.names)
    options: dict[str, Any] = {"selection": Selection(columns, group=sample.encoder.group)}
    if sample.targets is None:
        options["kernel"] = kernel
    else:
        options["task"] = "classification" if sample.schema.has_classes else "regression"
    parts = sample.weights, Goal(kernel), kernel
    if was is not None:
        parts = was.sample_weight, was.goal, was.split_kernel
        options |= {"method": was.method, "weights": was.weighting}
        options |= {"g": was.g} if was.method == "compress++" else {}
    settings, choice = Settings(**options), (old["indices"], old["weights"])
    given = {"sample_weight": sample.weights is not None, "scores": sample.schema.n_scores}
    given["y"] = sample.targets is not None
    vars(core).update(
        {
            name: old[name]
            for name in ("indices", "weights", "points", "kernel", "targets", "_seed")
        },
        columns=columns,
        n_rows=len(sample.points),
        _origin=Origin("a stored sample", version="0.2.0 or earlier"),
        _receipt=Receipt(settings, {name: None for name in given if given[name]}),
        _evidence=Evidence(sample, Problem(sample.points, *parts, sample.schema, settings), choice),
    )

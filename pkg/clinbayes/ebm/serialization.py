"""The saved file's format. Its keys are literals here, so that no rename can change them."""

from pathlib import Path
from typing import Any

import numpy as np

from clinbayes._core import storage
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.preprocessing.columns import ColumnSpec
from clinbayes.ebm.preprocessing.transforms import Standardizer
from clinbayes.ebm.results import EventFit, Fit, SubtypeFit
from clinbayes.ebm.sampler.mixed.events import CONTINUOUS, ORDINAL, create_layout
from clinbayes.ebm.sampler.sigmoid.curves import CURVE_SIZE

# For each progression, the file's key of each array in `Posterior.draws`.
_ORDER_KEYS = {"positions": "draws.positions", "subtype_proportions": "draws.shares"}
_DISTRIBUTION_KEYS = {
    "parameters": "draws.parameters",
    "outlier_rates": "draws.stray_rates",
    "healthy_proportion": "draws.healthy",
}
_STAGE_KEYS = {"stage_frequencies": "draws.frequencies", "misdiagnosis_rate": "draws.mistaken"}
_DRAW_KEYS = {
    "sudden": _ORDER_KEYS | _DISTRIBUTION_KEYS | _STAGE_KEYS,
    "gradual": _ORDER_KEYS | _DISTRIBUTION_KEYS | {"curves": "draws.model"},
    "z-score": _ORDER_KEYS,
}
# A fit with an event layout has those of these arrays that its biomarkers and visits need.
_LAYOUT_KEYS = _DRAW_KEYS["sudden"] | {
    "level_probabilities": "draws.level_probabilities",
    "durations": "draws.durations",
}


def save_fit(fit: EventFit, path: str | Path) -> None:
    columns, standardizer = fit.columns, fit.standardizer
    header: dict[str, Any] = {
        "subtyped": isinstance(fit, SubtypeFit),
        "progression": fit.progression,
        "layout": {
            "biomarkers": columns.biomarkers,
            "diseased": columns.diseased,
            "labels": columns.labels,
            "covariates": columns.covariates,
            "levels": columns.levels,
            "long": columns.long,
            "allow_extremes": columns.allow_extremes,
        },
        "events": fit.events,
        "convergence": storage.serialize_convergence(fit.convergence),
    }
    if columns.ordinal_levels:
        header["layout"]["ordinal_levels"] = [
            columns.ordinal_levels.get(n) for n in columns.biomarkers
        ]
    if columns.time is not None:
        header["layout"] |= {"participant": columns.participant, "time": columns.time}
    if fit.difference_p_value is not None:
        header["difference_p_value"] = fit.difference_p_value
    arrays = {
        "scale.slopes": standardizer.slopes,
        "scale.typical": standardizer.design_means,
        "scale.pivot": standardizer.log_center,
        "scale.unit": standardizer.log_unit,
        "scale.bends": standardizer.curvature,
        "scale.centre": standardizer.mean,
        "scale.spread": standardizer.sd,
        "scale.blur": standardizer.quantization_variance,
        "summary.position_probabilities": fit.position_probabilities,
        "summary.precedence_probabilities": fit.precedence_probabilities,
        "summary.subtype_shares": fit.subtype_proportions,
    }
    draws, events = fit.posterior.draws, fit.posterior.layout
    keys = _LAYOUT_KEYS if events else _DRAW_KEYS[fit.progression]
    arrays |= {key: draws[name] for name, key in keys.items() if name in draws}
    if events:
        arrays["thresholds.marker"] = events.markers
        arrays["thresholds.threshold"] = events.thresholds
        arrays["thresholds.ceiling"] = events.z_max
    storage.save(path, "ebm", header, arrays)


def _read_posterior(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Posterior:
    """Kernels do not check bounds, so a file's shapes and indices are validated here."""
    progression, layout = header["progression"], None
    if progression not in _DRAW_KEYS:
        raise storage.MalformedFileError(f"its progression {progression!r} is unknown")
    marker_count, event_count = len(header["layout"]["biomarkers"]), len(header["events"])
    keys, is_valid, level_count = _DRAW_KEYS[progression], event_count == marker_count, 0
    if progression == "z-score" or "thresholds.marker" in arrays:
        markers, thresholds = arrays["thresholds.marker"], arrays["thresholds.threshold"]
        levels = header["layout"].get("ordinal_levels", [None] * marker_count)
        is_ordinal = np.array([entry is not None for entry in levels])
        layout = create_layout(markers, thresholds, arrays["thresholds.ceiling"], is_ordinal)
        is_valid = len(markers) == len(thresholds) == event_count
        is_valid &= set(markers) == set(range(marker_count)) and list(markers) == sorted(markers)
        is_valid &= len(layout.z_max) == marker_count
        level_count = np.diff(layout.bounds).max() + 1
        required = {"level_probabilities"} if ORDINAL in layout.kinds else set()
        required.update(_DISTRIBUTION_KEYS if CONTINUOUS in layout.kinds else (), _ORDER_KEYS)
        if progression != "z-score" or "draws.healthy" in arrays:  # else stages are uniform
            required.update(_STAGE_KEYS, ["healthy_proportion"])
        keys = {
            name: key for name, key in _LAYOUT_KEYS.items() if name in required or key in arrays
        }
    draws = {name: arrays[key] for name, key in keys.items()}
    expected_shapes = {
        "parameters": (marker_count, 4),
        "curves": (marker_count + 1, CURVE_SIZE),
        "outlier_rates": (marker_count,),
        "level_probabilities": (marker_count, level_count, level_count),
        "durations": draws["positions"].shape[1:],
    }
    is_valid &= all(
        draws[n].shape[1:] == shape for n, shape in expected_shapes.items() if n in draws
    )
    is_valid &= arrays["scale.blur"].shape == (marker_count,)
    is_valid &= draws["positions"].shape[2:] == (event_count,)
    is_valid &= bool((np.sort(draws["positions"]) == np.arange(1, event_count + 1)).all())
    is_valid &= bool(np.all(draws.get("durations", 1) > 0))
    if not is_valid:
        raise storage.MalformedFileError("the shapes of its arrays are inconsistent")
    return Posterior(progression, draws, arrays["scale.blur"], layout)


def _read_fit(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Fit | SubtypeFit:
    layout = header["layout"]
    levels = zip(layout["biomarkers"], layout.get("ordinal_levels", []), strict=False)
    return (SubtypeFit if header["subtyped"] else Fit)(
        columns=ColumnSpec(
            biomarkers=layout["biomarkers"],
            diseased=layout["diseased"],
            labels=layout["labels"],
            covariates=layout["covariates"],
            levels=layout["levels"],
            long=layout["long"],
            allow_extremes=layout.get("allow_extremes", []),
            ordinal_levels={name: entry for name, entry in levels if entry is not None},
            participant=layout.get("participant"),
            time=layout.get("time"),
        ),
        standardizer=Standardizer(
            slopes=arrays["scale.slopes"],
            design_means=arrays["scale.typical"],
            log_center=arrays["scale.pivot"],
            log_unit=arrays["scale.unit"],
            curvature=arrays["scale.bends"],
            mean=arrays["scale.centre"],
            sd=arrays["scale.spread"],
            quantization_variance=arrays["scale.blur"],
        ),
        events=header["events"],
        posterior=_read_posterior(header, arrays),
        position_probabilities=arrays["summary.position_probabilities"],
        precedence_probabilities=arrays["summary.precedence_probabilities"],
        subtype_proportions=arrays["summary.subtype_shares"],
        convergence=storage.deserialize_convergence(header["convergence"]),
        difference_p_value=header.get("difference_p_value"),
    )


def load(path: str | Path) -> Fit | SubtypeFit:
    """Open a fit written by its `save` method.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    Fit or SubtypeFit
        It gives the same answers as the original, but has no traces.

    Examples
    --------
    >>> import tempfile
    >>> from clinbayes import ebm
    >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     ebm.fit(data, diseased="diseased", seed=1).save(f"{directory}/fit.npz")
    ...     ebm.load(f"{directory}/fit.npz").order
    ['AB', 'MMSE']
    """
    fit = storage.load(path, "ebm", _read_fit)
    fit.convergence.warn_if_unconverged()
    fit._warn_if_no_difference()
    return fit

"""The layout of a saved model. Every key is spelled out, so a rename cannot change the format."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, assert_never

import numpy as np

from clinbayes._core import storage
from clinbayes.tjm.preprocessing.encoders import (
    ColumnEncoder,
    NominalEncoder,
    NumericEncoder,
    OrdinalEncoder,
)
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.preprocessing.transforms import StandardScale
from clinbayes.tjm.queries.mixture import Mixture
from clinbayes.tjm.regression.features import Basis
from clinbayes.tjm.regression.model import Regression

if TYPE_CHECKING:
    from clinbayes.tjm.model import Model

type Entries = dict[str, Any]


def _serialize_encoder(encoder: ColumnEncoder) -> Entries:
    match encoder:
        case NominalEncoder(name, levels):
            return {"kind": "nominal", "name": name, "levels": levels}
        case OrdinalEncoder(name, levels, knots):
            return {"kind": "ordinal", "name": name, "levels": levels, "knots": knots}
        case NumericEncoder(scale=scale):
            return {
                "kind": "numeric",
                "name": encoder.name,
                "step": encoder.step,
                "origin": encoder.origin,
                "low": encoder.low,
                "high": encoder.high,
                "declared": encoder.is_declared,
                "usual": encoder.usual_range,
                "scale": {
                    "centre": scale.centre,
                    "unit": scale.unit,
                    "pivot": scale.location,
                    "width": scale.width,
                    "open_low": scale.open_low,
                    "open_high": scale.open_high,
                    "joints": scale.linear_limits,
                },
                "knots": encoder.knots,
                "follow_up": encoder.follow_up,
            }
    assert_never(encoder)


def _deserialize_encoder(entries: Entries) -> ColumnEncoder:
    name = entries["name"]
    name = tuple(name) if isinstance(name, list) else name  # JSON writes a tuple as a list
    match entries["kind"]:
        case "nominal":
            return NominalEncoder(name, tuple(entries["levels"]))
        case "ordinal":
            return OrdinalEncoder(name, tuple(entries["levels"]), tuple(entries["knots"]))
        case "numeric":
            scale = entries["scale"]
            return NumericEncoder(
                name=name,
                step=entries["step"],
                origin=entries["origin"],
                low=entries["low"],
                high=entries["high"],
                is_declared=tuple(entries["declared"]),
                usual_range=tuple(entries["usual"]),
                scale=StandardScale(
                    centre=scale["centre"],
                    unit=scale["unit"],
                    location=scale["pivot"],
                    width=scale["width"],
                    open_low=scale["open_low"],
                    open_high=scale["open_high"],
                    linear_limits=tuple(scale["joints"]),
                ),
                knots=tuple(entries["knots"]),
                follow_up=entries.get("follow_up", np.inf),  # format 1 did not record it
            )
    raise storage.MalformedFileError(f"variate {name!r} has the unknown kind {entries['kind']!r}")


def _narrow(array: np.ndarray) -> np.ndarray:
    """`array` as float32, if that loses nothing."""
    narrowed = array.astype(np.float32)
    return narrowed if np.array_equal(narrowed, array) else array


def _serialize_mixture(mixture: Mixture, prefix: str) -> dict[str, np.ndarray]:
    return {
        f"{prefix}.starts": mixture.starts,
        f"{prefix}.log_weight": _narrow(mixture.log_weight),
        f"{prefix}.empty": _narrow(mixture.is_empty),
        f"{prefix}.mean": _narrow(mixture.mean),
        f"{prefix}.sd": _narrow(mixture.sd),
        f"{prefix}.share": _narrow(mixture.level_probability),
        f"{prefix}.covariance": mixture.covariance,
        f"{prefix}.cuts": mixture.cutpoints,
    }


def _deserialize_mixture(arrays: Entries, prefix: str, schema: Schema) -> Mixture:
    # The kernels do not check bounds, so every shape is validated here.
    def get_array(key: str, *shape: int) -> np.ndarray:
        if (array := arrays[f"{prefix}.{key}"]).shape != shape:
            raise storage.MalformedFileError(f"{prefix}.{key} has shape {array.shape}, not {shape}")
        return array.astype(float, copy=False)

    starts = arrays[f"{prefix}.starts"]
    if starts.ndim != 1 or len(starts) < 2 or starts[0] != 0 or np.diff(starts).min() < 1:
        raise storage.MalformedFileError(f"{prefix}.starts does not increase from 0")
    draw_count, component_count = len(starts) - 1, starts[-1]
    linked_count = min(len(schema.linked), len(schema.numeric))
    return Mixture(
        starts=starts,
        log_weight=get_array("log_weight", component_count),
        is_empty=get_array("empty", component_count),
        mean=get_array("mean", len(schema.numeric), component_count),
        sd=get_array("sd", len(schema.numeric), component_count),
        level_probability=get_array("share", schema.level_starts[-1], component_count),
        covariance=get_array("covariance", draw_count, linked_count, linked_count),
        cutpoints=get_array("cuts", draw_count, len(schema.knots)),
    )


def _serialize_regression(regression: Regression, prefix: str) -> dict[str, np.ndarray]:
    return {
        f"{prefix}.moments": regression.basis.moments,
        f"{prefix}.frequencies": regression.basis.frequencies,
        f"{prefix}.nodes": regression.nodes,
        f"{prefix}.location": regression.location,
        f"{prefix}.log_scale": regression.log_scale,
        f"{prefix}.heights": regression.heights,
        f"{prefix}.frailty_variance": regression.frailty_variance,
    }


def _deserialize_regression(arrays: Entries, prefix: str, schema: Schema, name: Any) -> Regression:
    moments, frequencies = arrays[f"{prefix}.moments"], arrays[f"{prefix}.frequencies"]
    return Regression(
        outcome=schema[name],
        basis=Basis(schema.list_predictors(name), moments, frequencies),
        nodes=arrays[f"{prefix}.nodes"],
        location=arrays[f"{prefix}.location"],
        log_scale=arrays[f"{prefix}.log_scale"],
        heights=arrays[f"{prefix}.heights"],
        frailty_variance=arrays[f"{prefix}.frailty_variance"],
    )


def save_model(model: Model, path: str | Path) -> None:
    header = {
        "variates": [_serialize_encoder(encoder) for encoder in model.schema.encoders.values()],
        "left_out": model.schema.left_out,
        "linked": list(model.schema.linked.items()),
        "outcome_groups": model.schema.outcome_groups,
        "outcomes": model.schema.outcomes,
        "pivot": model.pivot,
        "limit": model.outlier_threshold,
        "rows": model.rows,
        "components": model.components,
        "convergence": model.convergence and storage.serialize_convergence(model.convergence),
    }
    arrays = _serialize_mixture(model.rao_blackwellized_draws, "mixture")
    arrays |= _serialize_mixture(model.posterior_draws, "populations")
    for index, regression in enumerate(model.regressions):
        arrays |= _serialize_regression(regression, f"regression{index}")
    storage.save(path, "tjm", header, arrays)


def deserialize_fields(header: Entries, arrays: Entries) -> Entries:
    """The arguments of `Model`."""
    encoders = [_deserialize_encoder(entries) for entries in header["variates"]]
    # Format 1 recorded neither.
    outcome_groups, outcomes = header.get("outcome_groups", ()), header.get("outcomes", ())
    schema = Schema(encoders, header["left_out"], dict(header["linked"]), outcome_groups, outcomes)
    regressions = tuple(
        _deserialize_regression(arrays, f"regression{index}", schema, name)
        for index, name in enumerate(outcomes)
    )
    convergence = header["convergence"]
    return {
        "schema": schema,
        "rao_blackwellized_draws": _deserialize_mixture(arrays, "mixture", schema),
        "posterior_draws": _deserialize_mixture(arrays, "populations", schema),
        "regressions": regressions,
        "rows": header["rows"],
        "components": header["components"],
        "pivot": header["pivot"],
        "outlier_threshold": header["limit"],
        "convergence": convergence and storage.deserialize_convergence(convergence),
    }

"""The network under construction: it turns values into finished layers."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...ir.graph import Graph, build_graph
from ...ir.image import MAX_TABLES, ImageInput
from ...ir.quantised import (
    GRAPH_INPUT,
    HIDDEN_RANGE,
    MAX_MULTIPLIER,
    OUTPUT_RANGE,
    Bounds,
    Quantised,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from ...ir.requantisation import Coefficients, quantise_coefficients
from ...ir.tensors import Range, Tensor
from ...ir.validation import require
from ...reference.quantised import compute_outputs
from ..transfer import bisect
from .fitting import fit_thresholds
from .inputs import ModelInput
from .samples import encode_windows, generate_samples
from .values import Value, create_operator, has_minimum_weight, is_uniform, negate_channels

_MULTIPLIER_BITS = MAX_MULTIPLIER.bit_length()
_MAX_THRESHOLDS = 1024  # of a channel, over all values of its residual, in the exact search
_CALIBRATION_MARGIN = 2  # of an unquantised value's range, over its range on the samples
_ROUNDED_RANGE = -127, 127  # of an unquantised value's integers
_LINE_SAMPLE_COUNT = 1021  # of a channel's sums, to compare its activation with a line
_SCORE_STEPS = 256  # in one step of the classifier's sum, if its bias has a fraction


class Builder:
    def __init__(self, model_input: ModelInput) -> None:
        self.input = model_input
        self.encoder = model_input.encoder
        self.layers: list[Quantised] = []
        self.approximate_layers: set[int] = set()
        self.stacking_layers: set[int] = set()  # those that only collect the last windows
        # The 8-bit form of each value that the model does not quantise.
        self.rounded_values: dict[Value, Value] = {}
        self.tensors = {GRAPH_INPUT: self._describe_input()}

    def get_layer(self, value: Value) -> Quantised:
        """Return the unfinished layer of `value`, which is the identity if it has none."""
        ones = np.ones((value.shape[1], 1, 1, 1))
        return value.layer or create_operator(QuantisedConv2d, ones, depthwise=True)

    def count_receptive_windows(self, source: int) -> float:
        """Return the number of windows that a tensor depends on: infinite after a `StateSpace`.

        Windows that are stacked as channels count as one.
        """
        counts = {GRAPH_INPUT: 1.0}
        for index, node in enumerate(self._build_graph().nodes if self.layers else ()):
            layer = node.operator
            is_stacking = index in self.stacking_layers
            delay = layer.delay if isinstance(layer, StreamingConv) and not is_stacking else 0
            counts[index] = max(
                np.inf if isinstance(layer, StateSpace) else counts[node.source] + delay,
                1 if node.residual_source is None else counts[node.residual_source],
            )
        return counts[source]

    def quantise(self, value: Value, step: NDArray, rounding_offset: float) -> Value:
        """Finish the layer of `value`, whose last curve is a quantiser with `step`."""
        if simplified := self._absorb_curves(value, step):
            return simplified
        value = value.limit_unused_gains()
        bounds = self.compute_bounds(value)
        extremes = value.evaluate(
            np.repeat(np.transpose(bounds), 2, 1), np.tile(self._get_residual_range(value), 2)
        )
        low, high = _get_level_range(extremes / step[:, None])
        is_decreasing = extremes[:, 2] < extremes[:, 0]
        is_constant = extremes[:, 2] == extremes[:, 0]
        is_negated = is_decreasing | is_constant & (value.gain < 0)
        has_minimum = has_minimum_weight(self.get_layer(value), is_negated)
        if (
            is_negated.any()
            and (self._has_max_pool(value) or has_minimum)
            and value.residual is None
        ):
            return self._quantise_mirrored(value, step, rounding_offset, is_negated, (low, high))
        value = self._negate_channels(value, is_negated)
        coefficients = self._fit_exactly(value, step, low, high)
        if coefficients is None:
            offset = value.offset / step + rounding_offset
            coefficients = self._fit_line(value, step, value.gain / step, offset, (low, high))
        return self._append(value, coefficients, (low, high), step)

    def store_sums(self, value: Value) -> Value:
        """Finish the layer of an affine `value` without a quantiser, exactly if its sums fit."""
        if value.is_tensor:
            return value
        low, high = (each.tolist() for each in self.compute_bounds(value))
        fits = HIDDEN_RANGE[0] <= min(low) and max(high) <= HIDDEN_RANGE[1]
        if fits and value.residual is None and is_uniform(value.gain):
            return self.store_raw_sums(value)
        increasing = self._negate_channels(value, value.gain < 0).limit_unused_gains()
        step = np.full(len(value.gain), self._calibrate_step(increasing))
        slope, offset = increasing.gain / step, increasing.offset / step
        coefficients = self._fit_line(increasing, step, slope, offset, _ROUNDED_RANGE)
        self.rounded_values[value] = self._append(increasing, coefficients, _ROUNDED_RANGE, step)
        return self.rounded_values[value]

    def round_pixels(self, value: Value) -> Value:
        """Return a normalised image in 8 bits with one scale and no offset, or else `value`."""
        if not (value.is_tensor and self._can_change_tables(value)):
            return value
        assert isinstance(self.encoder, ImageInput)
        values = value.evaluate(np.array(self.encoder.tables))
        low, high = HIDDEN_RANGE
        step = np.full(len(values), max(values.min() / low, values.max() / high))
        if not (rounded := self._set_tables(value, (values / step[:, None]).round(), step)):
            return value
        self.approximate_layers.add(len(self.layers))
        self.rounded_values[value] = rounded
        return rounded

    def store_raw_sums(self, value: Value) -> Value:
        """Finish the layer of an affine `value` whose sums are within a hidden layer's range."""
        layer, sum_range = (
            self.get_layer(value),
            _get_level_range(np.array(self.compute_bounds(value))),
        )
        coefficients = Coefficients(layer.multiplier, layer.bias, 0, 0)
        return replace(
            self._append(value, coefficients, sum_range, value.gain), offset=value.offset
        )

    def finish_scores(self, value: Value) -> Value:
        """Finish the `QuantisedClassifier` of `value`. Several scores omit a common offset."""
        value = self._negate_channels(value, value.gain < 0).limit_unused_gains()
        assert isinstance(value.layer, QuantisedClassifier)
        class_count = len(value.offset)
        common_offset = np.sort(value.offset)[class_count // 2] if class_count > 1 else 0
        offset, bounds = value.offset - common_offset, np.transpose(self.compute_bounds(value))
        unit = value.gain.max() or 1
        has_one_gain = is_uniform(value.gain)
        if not has_one_gain or abs(offset / unit - np.round(offset / unit)).max() > 1e-3:
            unit /= _SCORE_STEPS
        magnitude = abs(value.gain[:, None] * bounds + offset[:, None]).max() / unit
        unit *= 2 ** int(2 * magnitude / OUTPUT_RANGE[1]).bit_length()
        coefficients = _reduce_shift(
            quantise_coefficients(value.gain / unit, offset / unit, 0, _MULTIPLIER_BITS, 0 * offset)
        )
        if not has_one_gain or value.gain.max() < unit:
            self.approximate_layers.add(len(self.layers))
        multiplier, bias, shift, _ = coefficients
        extremes = (multiplier[:, None] * bounds + bias[:, None]) >> shift
        score_range = int(extremes.min()), int(extremes.max())
        scores = self._append(value, coefficients, score_range, np.full(len(offset), unit))
        return replace(scores, offset=scores.offset + common_offset)

    def replace_last_layer(self, layer: Quantised) -> None:
        self.layers[-1] = layer
        self.tensors[len(self.layers) - 1] = self._build_graph().output

    def _describe_input(self) -> Tensor:
        ones = np.ones((1, self.encoder.shape[0], 1, 1))
        return build_graph(self.encoder, [create_operator(QuantisedConv2d, ones)]).input

    def _build_graph(self, *more_layers: Quantised) -> Graph:
        return build_graph(self.encoder, [*self.layers, *more_layers])

    def compute_bounds(self, value: Value) -> Bounds:
        tensor = self.tensors[value.source]
        return self.get_layer(value).compute_sum_bounds(tensor.shape, (tensor.low, tensor.high))

    def _get_residual_range(self, value: Value) -> Range:
        if value.residual is None:
            return 0, 0
        return self.tensors[value.residual].low, self.tensors[value.residual].high

    def _absorb_curves(self, value: Value, step: NDArray) -> Value | None:
        """Return `value` without a new layer, if it is a tensor's multiple or an image's table."""
        if value.layer or value.residual is not None:
            return None
        if self._can_change_tables(value):
            assert isinstance(self.encoder, ImageInput)
            tables = value.evaluate(np.array(self.encoder.tables)) / step[:, None]
            _get_level_range(tables)
            if result := self._set_tables(value, tables.round(), step):
                return result
        tensor = self.tensors[value.source]
        levels = np.arange(tensor.low, tensor.high + 1)
        values = value.evaluate(levels)
        gain = values[:, -1] / (tensor.high or 1)
        if is_uniform(gain) and np.allclose(values, gain[:, None] * levels, rtol=1e-9, atol=0):
            return replace(value, gain=gain, offset=0 * gain, curves=())
        return None

    def _can_change_tables(self, value: Value) -> bool:
        is_image = isinstance(self.encoder, ImageInput) and value.source == GRAPH_INPUT
        return is_image and value.is_exclusive

    def _set_tables(self, value: Value, tables: NDArray, step: NDArray) -> Value | None:
        """Return the image with these `tables`, or None if too many of them are distinct."""
        assert isinstance(self.encoder, ImageInput)
        tables = tables[:1] if (tables == tables[0]).all() else tables
        if len(tables) > MAX_TABLES:
            return None
        self.encoder = replace(self.encoder, tables=tuple(map(tuple, tables.astype(int).tolist())))
        self.tensors[GRAPH_INPUT] = self._describe_input()
        return replace(value, gain=step, offset=0 * step, curves=())

    def _has_max_pool(self, value: Value) -> bool:
        layer = self.get_layer(value)
        return (
            isinstance(layer, QuantisedConv2d) and layer.pooling == "max" and layer.pool != (1, 1)
        )

    def _negate_channels(self, value: Value, is_negated: NDArray) -> Value:
        if not is_negated.any():
            return value
        require(
            not self._has_max_pool(value),
            "a negative scale follows a max pool: pool after the activation",
        )
        layer = negate_channels(self.get_layer(value), is_negated)
        return replace(value, layer=layer, gain=np.where(is_negated, -value.gain, value.gain))

    def _quantise_mirrored(
        self,
        value: Value,
        step: NDArray,
        rounding_offset: float,
        is_decreasing: NDArray,
        level_range: Range,
    ) -> Value:
        """Mirror the levels of the decreasing channels, and restore them in a second layer."""
        signs, offsets = np.where(is_decreasing, -1, 1), is_decreasing * sum(level_range)
        curves = *value.curves, lambda x: signs[:, None] * x + (offsets * step)[:, None]
        value = replace(value, curves=curves)
        coefficients = self._fit_exactly(value, step, *level_range)
        if coefficients is None:
            offset = signs * (value.offset / step + rounding_offset) + offsets
            coefficients = self._fit_line(
                value, step, signs * value.gain / step, offset, level_range
            )
        mirrored = self._append(value, coefficients, level_range, step)
        layer = create_operator(QuantisedConv2d, signs.reshape(-1, 1, 1, 1), depthwise=True)
        coefficients = Coefficients(layer.multiplier, offsets.astype(np.int32), 0, 0)
        return self._append(replace(mirrored, layer=layer), coefficients, level_range, step)

    def _fit_exactly(self, value: Value, step: NDArray, low: int, high: int) -> Coefficients | None:
        first, last = self._get_residual_range(value)
        if (high - low) * (last - first + 1) > _MAX_THRESHOLDS:
            return None
        levels, residuals = np.mgrid[low + 1 : high + 1, first : last + 1].reshape(2, -1)
        bounds = self.compute_bounds(value)
        start, end = (each[:, None] + 0 * levels for each in bounds)
        thresholds = bisect(
            lambda sums: value.evaluate(sums, residuals) / step[:, None] > levels - 0.5,
            start,
            end + 1,
        )
        return fit_thresholds(
            thresholds, levels, residuals, _get_residual_slope(value, step), bounds
        )

    def _fit_line(
        self, value: Value, step: NDArray, slope: NDArray, offset: NDArray, level_range: Range
    ) -> Coefficients:
        """Approximate `value` by `slope * z + offset` steps, clipped to `level_range`."""
        bounds = np.array(self.compute_bounds(value))
        levels = np.linspace(level_range[0] - 1, level_range[1] + 1, _LINE_SAMPLE_COUNT)
        sums = np.nan_to_num((levels - offset[:, None]) / slope[:, None])
        sums = sums.clip(*bounds[..., None]).round()
        line = (slope[:, None] * sums + offset[:, None]).clip(*level_range)
        errors = abs((value.evaluate(sums) / step[:, None]).clip(*level_range) - line)
        require(
            slope.min() >= 0 and errors.max() <= 0.501,
            "its thresholds are not equally spaced in the layer's sums: put only a batch norm, "
            "then ReLU or clipping, before a quantiser of 2 to 8 bits",
        )
        self.approximate_layers.add(len(self.layers))
        centre = np.nan_to_num((np.mean(level_range) - offset) / slope).clip(*bounds)
        residual_slope = _get_residual_slope(value, step)
        return quantise_coefficients(
            slope, offset + slope * centre, residual_slope, _MULTIPLIER_BITS, centre
        )

    def _calibrate_step(self, value: Value) -> float:
        """Return the step with which `value` fits 8 bits."""
        low, high = OUTPUT_RANGE
        graph = self._build_graph(
            replace(self.get_layer(value), source=value.source, low=low, high=high)
        )
        inputs = np.stack(
            [encode_windows(each, self.encoder) for each in generate_samples(self.input)]
        )
        sums = np.moveaxis(compute_outputs(graph, inputs), 2, 0).reshape(len(value.gain), -1)
        residuals = np.reshape(self._get_residual_range(value), (2, 1, 1))
        observed = abs(value.evaluate(sums, residuals)).max()
        possible = abs(value.evaluate(np.transpose(self.compute_bounds(value)), residuals)).max()
        return (
            float(min(_CALIBRATION_MARGIN * observed or possible, possible) or 1)
            / _ROUNDED_RANGE[1]
        )

    def _append(
        self, value: Value, coefficients: Coefficients, output_range: Range, step: NDArray
    ) -> Value:
        index, (low, high) = len(self.layers), output_range
        layer = replace(
            self.get_layer(value),
            **coefficients._asdict(),
            low=low,
            high=high,
            source=None if value.source == index - 1 else value.source,
            residual=value.residual,
        )
        self.tensors[index] = self._build_graph(layer).output
        if isinstance(layer, StateSpace):  # which rounds its states and its sums
            self.approximate_layers.add(index)
        self.layers.append(layer)
        return Value(index, None, value.shape, value.indices, step, 0 * step)


def _get_level_range(levels: NDArray) -> Range:
    """Return the range of a quantiser's `levels`, extended to zero."""
    low, high = round(levels.min(initial=0)), round(levels.max(initial=0))
    require(
        HIDDEN_RANGE[0] <= low and high <= HIDDEN_RANGE[1],
        f"its integers are from {low} to {high}, and the limits are {HIDDEN_RANGE[0]} and "
        f"{HIDDEN_RANGE[1]}: use at most 8 bits, and no zero point",
    )
    require(abs(levels - levels.round()).max() < 1e-3, "its zero point must be an integer")
    return low, high


def _get_residual_slope(value: Value, step: NDArray) -> float:
    slopes = value.residual_gain / step
    if not is_uniform(slopes) or slopes[0] < 0:
        raise InputError(
            "the shortcut needs one positive scale for all channels: put a quantiser directly "
            "after the addition"
        )
    return float(slopes[0])


def _reduce_shift(coefficients: Coefficients) -> Coefficients:
    """Return the same function with the multipliers' common factors of two removed."""
    multiplier, bias, shift, _ = coefficients
    while shift and not (multiplier & 1).any():
        multiplier, bias, shift = multiplier >> 1, bias >> 1, shift - 1
    return Coefficients(multiplier, bias, shift, 0)

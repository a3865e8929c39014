"""From the height of a response's peak to the probability that it is the target."""

from __future__ import annotations

import math

_HABIT_RATE = 0.03


def logistic(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


class Calibration:
    """Logistic in the peak and in its ratio to this target's usual peak, which differs widely between targets."""

    def __init__(self, per_peak: float, per_ratio: float, offset: float) -> None:
        self._per_peak, self._per_ratio, self._offset = per_peak, per_ratio, offset
        self.usual = 0.0
        self._frames = 0

    def confidence(self, peak: float) -> float:
        ratio = min(peak / self.usual, 1.0) if self.usual > 0 else min(peak, 1.0)
        return logistic(self._per_peak * peak + self._per_ratio * ratio + self._offset)

    def note(self, peak: float) -> None:
        self._frames += 1
        self.usual += max(1 / self._frames, _HABIT_RATE) * (peak - self.usual)

"""One search: appearance × colour prior × motion prior, and the box at the product's peak."""

from __future__ import annotations

import numpy as np

from hktrack_ros.tracking.appearance import Response, Scores
from hktrack_ros.tracking.colour import ColourModel, binned
from hktrack_ros.tracking.frame import resample
from hktrack_ros.tracking.geometry import Box, Grid
from hktrack_ros.tracking.motion import gaussian
from hktrack_ros.tracking.result import Maps
from hktrack_ros.tracking.settings import Settings

_TINY = np.finfo(np.float32).tiny


class Look:
    def __init__(self, response: Response, colour: ColourModel, expected: Box | None, settings: Settings) -> None:
        """`expected` is where the motion model puts the target; None if it has nothing to say."""
        self._response, self._colour = response, colour
        self._pixels = binned(response.crop, response.area, settings)
        self._priors: dict[str, Scores] = {}
        self._product = response.scores
        if self._pixels and colour.ready:
            likelihood = colour.likelihood(self._pixels, response.around, settings)
            self._weigh("colour", resample(likelihood, self._pixels.grid, response.grid), settings.colour_strength)
        if expected:
            likelihood = gaussian(response.grid, expected.centre, expected.size / settings.lambda_)  # Eq. 16
            self._weigh("motion", likelihood, settings.motion_strength)
        peak = int(self._product.argmax())
        if self._product.flat[peak] <= 0:  # nothing to go by: stay put
            peak = response.grid.rows // 2 * response.grid.columns + response.grid.columns // 2
        self.box, self.confidence = response.candidate(self._product, *divmod(peak, response.grid.columns))

    def _weigh(self, name: str, likelihood: Scores, strength: float) -> None:
        self._priors[name] = likelihood
        self._product = self._product * (likelihood * strength + (1 - strength))

    def learn_colour(self, box: Box, settings: Settings) -> None:
        if self._pixels:
            self._colour.learn(self._pixels, box, settings)

    def learn(self, box: Box, settings: Settings) -> None:
        self._response.learn(box, settings)
        self.learn_colour(box, settings)

    def maps(self) -> Maps:
        response = self._response
        side = len(response.crop)
        crop = resample(response.crop, Grid(response.area, side, side), Grid(response.grid.area, side, side))
        product = self._product / max(self._product.max(), _TINY) * min(response.scores.max(), 1)
        return Maps(response.grid.area, crop, {**response.layers(), **self._priors, "product": product})

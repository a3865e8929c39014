"""The search elsewhere for a target in doubt, and the verification of what it finds."""

from __future__ import annotations

import math
from collections.abc import Callable

from hktrack_ros.tracking.geometry import Box
from hktrack_ros.tracking.look import Look
from hktrack_ros.tracking.settings import Settings
from hktrack_ros.tracking.sweep import everywhere, nearby

_FAR = 4.0  # sizes from the last place at which a candidate needs all of `found_confidence`
_MARGIN = 0.25  # of confidence, over what is at the expected place
_GLIMPSE = 0.7  # share of the needed confidence that earns a second look: a tile's crop is off-centre and off-size
_COLOUR_SHARE = 0.6  # of the target's usual colour score


class Recovery:
    """Lasts from the first doubt until the target is sure again."""

    def __init__(self, last: Box, first: Box, reach: float, resolution: tuple[int, int], usual_colour: float) -> None:
        self._last, self._resolution, self._usual_colour = last, resolution, usual_colour
        self._nearby, self._everywhere = nearby(last, reach, *resolution), everywhere(last, first, reach, *resolution)
        self._turn = 0
        self._held = 0.0
        self.suspect: Box | None = None

    def step(
        self, search: Callable[[Box], Look], incumbent: Look | None, seconds: float, settings: Settings
    ) -> tuple[Look, bool]:
        """The best look of this frame, and whether it completes a verification.

        A frame has two searches in all. `incumbent` is the one at the expected place; a lost target has none.
        """
        self._turn += 1
        if self.suspect:
            look = search(self.suspect)
        elif incumbent:
            look = search(next(self._nearby if self._turn % 3 else self._everywhere))
        else:
            look = max(search(next(self._nearby)), search(next(self._everywhere)), key=lambda one: one.confidence)

        distance = min(math.dist(look.box.centre, self._last.centre) / self._last.size / _FAR, 1.0)
        near = min(settings.sure_confidence, settings.found_confidence)
        needed = near + (settings.found_confidence - near) * (distance if incumbent else max(distance, 0.6))
        needed = max(needed, incumbent.confidence + _MARGIN if incumbent else 0.0)
        right_colours = look.colour_score is None or look.colour_score >= _COLOUR_SHARE * self._usual_colour
        if not right_colours or look.confidence < needed * (1.0 if self.suspect else _GLIMPSE):
            self.suspect = None
            return look, False
        self._held = self._held + seconds if self.suspect else 0.0
        self.suspect = look.box.kept_in(*self._resolution)
        return look, self._held > 0 and self._held >= settings.verify_time

"""One target through the pipeline: predict, search, judge, learn."""

from __future__ import annotations

from hktrack_ros.tracking.appearance import Appearance
from hktrack_ros.tracking.clock import Clock
from hktrack_ros.tracking.colour import ColourModel
from hktrack_ros.tracking.frame import Frame, Pixels, as_frame
from hktrack_ros.tracking.geometry import Box, Point
from hktrack_ros.tracking.look import Look
from hktrack_ros.tracking.motion import Motion
from hktrack_ros.tracking.result import Maps, Result, State
from hktrack_ros.tracking.settings import Settings
from hktrack_ros.tracking.states import StateMachine
from hktrack_ros.tracking.sweep import Sweep


class Target:
    """Made by `TrackerGroup.start`."""

    def __init__(
        self,
        id: str,
        label: str,
        appearance: Appearance,
        frame: Frame,
        box: Box,
        stamp: float | None,
        settings: Settings,
    ) -> None:
        self.id, self.label, self.settings = id, label, settings
        self._appearance = appearance
        self._colour = ColourModel(settings)
        self._clock = Clock(stamp)
        self._motion = Motion(box)
        self._states = StateMachine()
        self._sweep = Sweep()
        self._resolution = frame.width, frame.height
        self._box = box  # where it was last tracked, moved on while coasting
        self._suspect = box  # the best candidate while lost
        self._look = self._search(frame, box, None)
        self._look.learn_colour(box, settings)
        self.result = self._report(box, 1.0, box.centre, self._motion.spread)

    def update(self, image: Pixels | Frame, stamp: float | None = None) -> Result:
        frame = as_frame(image)
        if (frame.width, frame.height) != self._resolution:
            self._rescale(frame)
        seconds = self._clock.step(stamp)
        follow = self._recover if self._states.state is State.LOST else self._follow
        self.result = follow(frame, seconds)
        return self.result

    def maps(self) -> Maps | None:
        return self._look.maps()

    def _follow(self, frame: Frame, seconds: float) -> Result:
        settings = self.settings
        self._motion.predict(seconds, self._box.size, settings.agility)
        prediction, spread = self._motion.centre, self._motion.spread
        expected = self._box.moved_to(prediction).kept_in(*self._resolution) if settings.use_kalman else None
        look = self._look = self._search(frame, expected or self._box, expected)
        if self._states.step(look.confidence, seconds, settings) is State.TRACKING:
            self._box = look.box.kept_in(*self._resolution)
            self._motion.correct(self._box)
            if look.confidence >= settings.learn_confidence:
                look.learn(self._box, settings)
        else:
            self._box = self._suspect = expected or self._box
            self._sweep = Sweep()
        return self._report(self._box, look.confidence, prediction, spread)

    def _recover(self, frame: Frame, seconds: float) -> Result:
        """Two searches at most: at the last place or the candidate being verified, and at one tile of the frame."""
        verifying = self._states.verifying
        look = self._search(frame, self._suspect if verifying else self._box, None)
        if not verifying:
            tile = self._sweep.next_box(self._box, self._appearance.reach(self._box), *self._resolution)
            look = max(look, self._search(frame, tile, None), key=lambda found: found.confidence)
        self._look, self._suspect = look, look.box.kept_in(*self._resolution)
        if self._states.step(look.confidence, seconds, self.settings) is State.TRACKING:
            self._box, self._motion = self._suspect, Motion(self._suspect)
        guess = self._suspect if self._states.verifying else self._box
        return self._report(guess, look.confidence, self._box.centre, self._motion.spread)

    def _search(self, frame: Frame, around: Box, expected: Box | None) -> Look:
        return Look(self._appearance.search(frame, around, self.settings), self._colour, expected, self.settings)

    def _rescale(self, frame: Frame) -> None:
        """Another resolution is taken as the same view."""
        across, down = frame.width / self._resolution[0], frame.height / self._resolution[1]
        self._resolution = frame.width, frame.height
        self._box, self._suspect = (
            Box(x * across, y * down, w * across, h * down).kept_in(*self._resolution)
            for x, y, w, h in (self._box, self._suspect)
        )
        self._motion = Motion(self._box)

    def _report(self, box: Box, confidence: float, prediction: Point, spread: float) -> Result:
        state = self._states.state
        velocity = (0.0, 0.0) if state is State.LOST else self._motion.velocity
        return Result(self.id, self.label, box, confidence, state, velocity, prediction, spread)

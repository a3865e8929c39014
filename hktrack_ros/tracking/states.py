"""When a target counts as tracked, uncertain or lost. Times are in seconds."""

from hktrack_ros.tracking.result import State
from hktrack_ros.tracking.settings import Settings


class StateMachine:
    """
    tracking  → uncertain  when the confidence falls below `keep_confidence`
    uncertain → tracking   when it reaches `resume_confidence`
    uncertain → lost       after `coast_time`
    lost      → tracking   when one candidate has held `found_confidence` for `verify_time`, and on two frames
    """

    def __init__(self) -> None:
        self.state = State.TRACKING
        self.unseen = 0.0
        self._verified: float | None = None

    @property
    def verifying(self) -> bool:
        return self._verified is not None

    def step(self, confidence: float, seconds: float, settings: Settings) -> State:
        if self._accepts(confidence, seconds, settings):
            self.state, self.unseen, self._verified = State.TRACKING, 0.0, None
        else:
            self.unseen += seconds
            lost = self.state is State.LOST or self.unseen > settings.coast_time
            self.state = State.LOST if lost else State.UNCERTAIN
        return self.state

    def _accepts(self, confidence: float, seconds: float, settings: Settings) -> bool:
        if self.state is State.TRACKING:
            return confidence >= settings.keep_confidence
        if self.state is State.UNCERTAIN:
            return confidence >= max(settings.resume_confidence, settings.keep_confidence)
        if confidence < settings.found_confidence:
            self._verified = None
        elif self._verified is None:
            self._verified = 0.0
        else:
            self._verified += seconds
            return self._verified >= settings.verify_time
        return False

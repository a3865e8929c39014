"""When a target counts as tracked, uncertain or lost. Times are in seconds."""

from hktrack_ros.tracking.result import State
from hktrack_ros.tracking.settings import Settings

_GLIMPSE = 0.2  # the confidence from which an unsure match keeps a track unbroken
_BREAK = 0.15  # seconds without one, after which it is wholly broken


class StateMachine:
    """
    tracking  → uncertain  when the confidence falls below `keep_confidence`
    uncertain → tracking   when it reaches `resume_confidence`
    uncertain → lost       after `coast_time`
    any       → tracking   when a candidate elsewhere has been verified
    """

    def __init__(self) -> None:
        self.state = State.TRACKING
        self._unseen = self._unglimpsed = 0.0

    @property
    def continuity(self) -> float:
        """1 while the target has stayed in sight, however dimly; 0 once anything may have taken its place."""
        return max(1 - self._unglimpsed / _BREAK, 0.0)

    def accepts(self, confidence: float, settings: Settings) -> bool:
        """Whether a candidate where the target was expected is taken for it."""
        if self.state is State.UNCERTAIN:
            return confidence >= max(settings.resume_confidence, settings.keep_confidence)
        return self.state is State.TRACKING and confidence >= settings.keep_confidence

    def seen(self) -> None:
        self.state, self._unseen, self._unglimpsed = State.TRACKING, 0.0, 0.0

    def missed(self, seconds: float, confidence: float, settings: Settings) -> None:
        self._unseen += seconds
        if confidence < _GLIMPSE:
            self._unglimpsed += seconds
        if self.state is not State.LOST:
            self.state = State.LOST if self._unseen > settings.coast_time else State.UNCERTAIN

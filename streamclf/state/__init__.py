"""Saved state: model files, and the state directory with its checkpoints and migrations."""

from streamclf.state.checkpoints import describe
from streamclf.state.locking import BusyError, lock
from streamclf.state.models import load_scorer
from streamclf.state.state import State

__all__ = ["BusyError", "State", "describe", "load_scorer", "lock"]

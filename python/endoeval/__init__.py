"""Scores surgical 3D vision with the code that the endoeval leaderboard uses.

Evaluator scores arrays and tensors in memory, score_files scores files, and Client submits to a
server. Table and compare_results put results side by side.
"""

from endoeval._client import Client
from endoeval._core import VERSION
from endoeval._errors import (
    Error,
    InputError,
    InternalError,
    PermissionDeniedError,
    RegressionError,
    ScoringWarning,
)
from endoeval._evaluator import Evaluator
from endoeval._files import score_files, score_methods
from endoeval._result import Result
from endoeval._tables import Comparison, Table, compare_results

__version__ = VERSION

__all__ = [
    "Client",
    "Comparison",
    "Error",
    "Evaluator",
    "InputError",
    "InternalError",
    "PermissionDeniedError",
    "RegressionError",
    "Result",
    "ScoringWarning",
    "Table",
    "compare_results",
    "score_files",
    "score_methods",
]

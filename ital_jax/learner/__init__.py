"""Ask what to label, tell the answers, predict, and judge the result."""

from ital_jax.criteria import names as criteria
from ital_jax.learner._auditing import Audit, AuditReport, Draw
from ital_jax.learner._judging import Estimate, Evidence, Suspect
from ital_jax.learner._learner import Learner, Search
from ital_jax.learner._log import IRRELEVANT, SKIP, Answer, Entry, as_list
from ital_jax.learner._saving import audit_from_json, audit_to_json, label_from_json, label_to_json

__all__ = [
    "IRRELEVANT",
    "SKIP",
    "Answer",
    "Audit",
    "AuditReport",
    "Draw",
    "Entry",
    "Estimate",
    "Evidence",
    "Learner",
    "Search",
    "Suspect",
    "as_list",
    "audit_from_json",
    "audit_to_json",
    "criteria",
    "label_from_json",
    "label_to_json",
]

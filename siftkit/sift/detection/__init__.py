"""Tell what kind of content a text is."""

from siftkit.sift.content import Kind
from siftkit.sift.detection.config import ConfigRule
from siftkit.sift.detection.pieces import Pieces, Rule
from siftkit.sift.detection.rules import CodeRule, DiffRule, HtmlRule, LogRule, SearchRule
from siftkit.sift.detection.table import TableRule
from siftkit.sift.jsondata.scanner import find_payload

# In order of precedence. JSON comes before them all.
RULES: tuple[type[Rule], ...] = (
    DiffRule,
    HtmlRule,
    SearchRule,
    LogRule,
    TableRule,
    ConfigRule,
    CodeRule,
)


def detect(text: str) -> Kind:
    if find_payload(text):
        return Kind.JSON
    pieces = Pieces(text)
    for rule_type in RULES:
        rule = rule_type(pieces, top_only=True)
        if rule.holds(0, rule.reach(0)):
            return rule.kind
    return Kind.TEXT

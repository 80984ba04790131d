"""Tell what kind of content a text is."""

from functools import cached_property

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
    return KindDetector(text).kind


class KindDetector:
    """What has been found out about one text, so that no question repeats the work of another."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._rules: dict[type[Rule], Rule] = {}

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces(self.text)

    @cached_property
    def kind(self) -> Kind:
        if self._is_json:
            return Kind.JSON
        return next((rule_type.kind for rule_type in RULES if self._holds(rule_type)), Kind.TEXT)

    def is_kind(self, kind: Kind) -> bool:
        """Whether `kind` is this one. The other rules are spared if its own does not hold."""
        if kind is Kind.JSON:
            return self._is_json
        own_rules = (rule_type for rule_type in RULES if rule_type.kind is kind)
        return all(map(self._holds, own_rules)) and self.kind is kind

    def whole_rule(self, rule_type: type[Rule]) -> Rule:
        """A rule that can judge any stretch. In a short text, the one for the top already can."""
        rule = self._rules.get(rule_type)
        return rule if rule and len(rule.lines) == len(self.pieces) else rule_type(self.pieces)

    @cached_property
    def _is_json(self) -> bool:
        return find_payload(self.text) is not None

    def _holds(self, rule_type: type[Rule]) -> bool:
        if rule_type not in self._rules:
            self._rules[rule_type] = rule_type(self.pieces, top_only=True)
        rule = self._rules[rule_type]
        return rule.holds(0, rule.reach(0))

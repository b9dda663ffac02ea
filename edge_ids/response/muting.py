"""Keeps the pipeline's mutes in step with the store, and the store's counts in step with the pipeline."""

from collections import Counter
from functools import partial

from edge_ids.incidents.policy import IgnoreRule
from edge_ids.pipeline import Pipeline
from edge_ids.site.store import decisions
from edge_ids.site.store.writer import Writer


class Muting:
    def __init__(self, pipeline: Pipeline, writer: Writer) -> None:
        self._pipeline, self._writer = pipeline, writer
        self._applied = decisions.Decided()
        self._next_expiry = float("inf")
        self._rules: dict[IgnoreRule, str] = {}  # each with its mute's id
        self._counted: Counter[IgnoreRule] = Counter()

    def apply(self) -> bool:
        decided, now = self._writer.decided, decisions.now()
        if decided is self._applied and now < self._next_expiry:
            return False
        self.save_counts()
        mutes = [mute for mute in decided.mutes if mute.until is None or mute.until > now]
        self._applied, self._rules = decided, {mute.rule(): mute.incident_id for mute in mutes}
        self._next_expiry = min((mute.until for mute in mutes if mute.until), default=float("inf"))
        self._pipeline.mute(self._rules)
        self._counted = self._hidden()
        return True

    def has_counted(self) -> bool:
        return self._hidden() != self._counted

    def save_counts(self) -> None:
        hidden = self._hidden()
        more = {self._rules[rule]: count for rule, count in (hidden - self._counted).items()}
        self._counted = hidden
        if more:
            self._writer.put(object(), partial(decisions.count_hidden, more=more))

    def _hidden(self) -> Counter[IgnoreRule]:
        return Counter({rule: self._pipeline.hidden.get(rule, 0) for rule in self._rules})

"""These are the settings of the compaction policies."""

from msgspec import Struct

from siftkit.engine.ledger.windows import DEFAULT_RESERVE

DEFAULT_SUMMARY_TOKENS = 2800  # the median of real summaries

ByModel = tuple[tuple[str, int], ...]


class Parameters(Struct, frozen=True, kw_only=True):
    """This names a policy and holds its settings, which `settings/table.py` explains."""

    policy: str = "recorded"
    compact_at: int | None = None
    reserve_tokens: int = DEFAULT_RESERVE
    keep_recent_tokens: int = 20_000
    model_reserve_tokens: ByModel = ()
    model_keep_recent_tokens: ByModel = ()
    summary_tokens: int | None = None
    usual_summary_tokens: int | None = None  # in the other sessions of the history
    max_compactions: int | None = None
    cut_at: str = "any"
    # Only an agent's own settings give these:
    agent_window: int | None = None  # that it takes every model to have
    growth_limit: int | None = None  # without `compact_at`, it compacts after this much growth
    run_end_share: float | None = None  # of the window, at which it compacts when a run ends too
    model_compact_at: ByModel = ()  # under "" for all other models; 0 is a model's default
    output_reserve: int | None = None  # the part of a window that it leaves for a reply
    limit_share: float | None = None  # of the rest of the window, at which it compacts sooner
    dp_p_input: float = 3.0
    dp_p_cache: float = 0.3
    dp_p_out: float = 15.0
    dp_v: float = 5000
    dp_s: float = 500
    dp_l: float = 0
    dp_baseline_e: float = 8
    dp_e_fixed: float = 0
    dp_r: float = 0.8
    dp_beta: float = 0.03
    dp_quality_penalty: float = 0.2
    dp_min_keep_ratio: float = 0.12
    dp_force_threshold: float = 0.9
    dp_check_threshold: float = 0.6

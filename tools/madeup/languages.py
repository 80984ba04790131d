"""What code and its tools look like in each language that a made-up project can have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """Templates for `Dice.fill`. Statements are whole, so that any sequence of them parses."""

    source_path: str
    preamble: str
    signature: str
    opening: str
    statements: tuple[str, ...]
    closing: str
    test_command: str
    test_start: str
    test_passed: str
    test_failed: str
    test_end: str
    check_command: str
    check_problem: str


TYPESCRIPT = Language(
    source_path="src/$area/$noun-$verb.ts",
    preamble="""\
import { logger } from "../shared/logger";
import { $Noun~Error, round } from "../shared/$noun2";
import type { Context } from "../core/context";

const MAX_BATCH = $many;

export interface $Noun {
  id: string;
  state: "$state" | "$state2";
  $field: number;
  $noun2~Id?: string;
}""",
    signature="export async function $verb$Noun$Field(ctx: Context, $noun: $Noun) {",
    opening="  const result = await ctx.$noun~s.$verb($noun.id, { $field: $many });",
    statements=(
        "  const $noun2$Field$few = round($noun.$field * $some + result.$field2, $few2);",
        "  result.$field = Math.min($noun.$field2 ?? $some, ctx.limits.$field);",
        '  logger.debug("$verb $noun, step $many", { id: $noun.id, $field: result.$field });',
        '  await ctx.events.emit("$noun.$state", { id: $noun.id, zone: "$region-$many" });',
        '  if ($noun.state === "$state" && result.$field > $many) {\n'
        "    throw new $Noun~Error(`E$many2: $field $fault for ${$noun.id}`);\n  }",
        "  for (const $noun2~Row of await ctx.$noun2~s.byZone($noun.zone, $many)) {\n"
        "    if ($noun2~Row.$field > $many2) continue;\n"
        "    result.$field += $noun2~Row.$field2 * $some;\n  }",
        "  // $State $noun2~s keep their $field until depot $many confirms.\n"
        "  result.$noun2~s = result.$noun2~s.filter((item) => item.$field > $some);",
        "  try {\n    await ctx.$noun2~s.$verb(result, { retries: $few, wait: $many });\n"
        "  } catch (cause) {\n"
        '    logger.warn("E$many2: could not $verb $noun2", { cause });\n'
        '    result.state = "$state";\n  }',
    ),
    closing="  return result;\n}",
    test_command="npx vitest run --reporter verbose $noun",
    test_start=" RUN  v3.2.4 $cwd\n",
    test_passed=" ✓ test/$area/$noun.test.ts > $verb$Noun > keeps the $field when $state $some~ms",
    test_failed=" FAIL  test/$area/$noun.test.ts > $verb$Noun > rejects a $state $noun2\n"
    "AssertionError: expected $many to be $many2\n"
    "    at $verb$Noun (src/$area/$noun-$verb.ts:$some:$few)\n"
    "    at async runCase (test/support/run.ts:$some2:$few2)",
    test_end="\n      Tests  $outcome\n   Duration  $few.$some~s",
    check_command="npx tsc --noEmit",
    check_problem="src/$area/$noun-$verb.ts($some,$few): error TS2339: "
    "Property '$field' does not exist on type '$Noun'.",
)

PYTHON = Language(
    source_path="app/$area/$noun_$verb.py",
    preamble='''\
"""Rules for $state $noun~s in the $region region."""

import logging
from dataclasses import dataclass

from app.core.context import Context
from app.shared.errors import $Noun~Error

log = logging.getLogger(__name__)
MAX_BATCH = $many


@dataclass
class $Noun:
    id: str
    $field: int
    state: str = "$state"
''',
    signature="def $verb_$noun_$field(ctx: Context, $noun: $Noun) -> dict:",
    opening="    result = ctx.$noun~s.$verb($noun.id, $field=$many)",
    statements=(
        '    $noun2_$field = round($noun.$field * $some + result["$field2"], $few)',
        '    result["$field"] = min($noun.$field2 or $some, ctx.limits.$field)',
        '    log.debug("$verb $noun %s, step $many: $field=%s", $noun.id, result["$field"])',
        '    ctx.events.emit("$noun.$state", id=$noun.id, zone="$region-$many")',
        '    if $noun.state == "$state" and result["$field"] > $many:\n'
        '        raise $Noun~Error(f"E$many2: $field $fault for {$noun.id}")',
        "    for row in ctx.$noun2~s.by_zone($noun.zone, $many):\n"
        '        if row.state == "$state":\n            continue\n'
        '        result["$field"] += row.$field2 * $few',
        "    # $State $noun2~s keep their $field until depot $many confirms.\n"
        '    result["$noun2~s"] = [x for x in result["$noun2~s"] if x.$field > $some]',
        "    try:\n        ctx.$noun2~s.$verb(result, retries=$few)\n"
        "    except $Noun~Error as cause:\n"
        '        log.warning("E$many: could not $verb $noun2: %s", cause)\n'
        '        result["state"] = "$state"',
    ),
    closing="    return result\n",
    test_command="python -m pytest -v -k $noun",
    test_start="=============== test session starts ===============\nrootdir: $cwd\n",
    test_passed="tests/$area/test_$noun.py::test_$verb_$state[$region-$many] PASSED",
    test_failed="tests/$area/test_$noun.py::test_$verb_$field FAILED\n"
    "Traceback (most recent call last):\n"
    '  File "app/$area/$noun_$verb.py", line $some, in $verb_$noun\n'
    '    assert result["$field"] == $many\n'
    "AssertionError: assert $many2 == $many",
    test_end="\n=============== $outcome in $few.$some~s ===============",
    check_command="python -m mypy app",
    check_problem='app/$area/$noun_$verb.py:$some: error: "$Noun" has no attribute "$field"',
)

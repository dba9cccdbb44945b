#!/usr/bin/env python3
"""Print the most messaging groups that this machine serves within a latency limit.

Arguments after -- go to messaging. Exit status: 0 found; 1 even the fewest groups miss the limit; 2 failure.
"""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
from typing import Any


def p99_by_groups(sweep: dict[str, Any]) -> dict[int, float]:
    """The 99th percentile in milliseconds: the upper end of its median's interval, or else its worst run."""
    latencies: dict[int, float] = {}
    # A single group count gives a plain result, not a sweep.
    for result in sweep.get("results", [sweep]):
        p99 = result["summary"]["latency.p99_ns"]
        nanoseconds = p99["median_interval"]["high"] if p99["median_interval"] else p99["max"]
        groups = result["config"]["groups"]
        latencies[groups] = max(latencies.get(groups, 0.0), nanoseconds / 1e6)
    return latencies


def most_groups(latencies: dict[int, float], limit_ms: float) -> int | None:
    """A count that passes beyond one that fails is taken for luck."""
    best = None
    for groups, latency_ms in sorted(latencies.items()):
        if latency_ms > limit_ms:
            break
        best = groups
    return best


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--p99-ms", type=float, required=True, help="the limit on the 99th percentile of latency")
    parser.add_argument("--groups", default="1,2,4,8", help="the counts to try (%(default)s)")
    parser.add_argument("--saved", metavar="FILE", help="judge a document saved by messaging --latency")
    parser.add_argument("flags", nargs="*", help="flags for messaging")
    options = parser.parse_args()
    if math.isnan(options.p99_ms) or options.p99_ms < 0:
        parser.error("--p99-ms needs a number of 0 or more")

    command = ["messaging", "--latency", "--json", "-r", "6", "-g", options.groups, *options.flags]
    try:
        if options.saved:
            with open(options.saved, encoding="utf-8") as file:
                sweep = json.load(file)
        else:
            sweep = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        latencies = p99_by_groups(sweep)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"pick_groups: {error}", file=sys.stderr)
        return 2
    except (AttributeError, KeyError, TypeError):
        print("pick_groups: the document is not one of messaging --latency", file=sys.stderr)
        return 2

    for groups, latency_ms in sorted(latencies.items()):
        print(f"{groups:6} groups: p99 up to {latency_ms:.3f} ms", file=sys.stderr)
    best = most_groups(latencies, options.p99_ms)
    if best is None:
        print(f"pick_groups: even the fewest groups miss {options.p99_ms} ms", file=sys.stderr)
        return 1
    print(best)
    return 0


if __name__ == "__main__":
    sys.exit(main())

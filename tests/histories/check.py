"""Replays the recorded histories whose names hold any of the given fragments, or all of them."""

import asyncio
import sys

from tests.histories.archive import load, recorded_paths, replay_failures

if __name__ == "__main__":
    paths = [path for path in recorded_paths() if any(fragment in str(path) for fragment in sys.argv[1:] or [""])]
    failures = asyncio.run(replay_failures(map(load, paths)))
    for path, failure in zip(paths, failures, strict=True):
        if failure:
            print(f"{path.parent.name}/{path.name}: {str(failure)[:300]}")
    print(f"{sum(map(bool, failures))} of {len(paths)} histories do not replay")
    sys.exit(any(failures))

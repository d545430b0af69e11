"""REPORT COMMAND...: run a command, and write its seconds and its peak memory in bytes.

A process inherits its parent's peak at the fork. So commands start from this bare interpreter of
some 10 MB, not from the benchmark. Of a command that has children, the largest process counts.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    with open(report, "w") as file:
        print(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=file)
    sys.exit(os.waitstatus_to_exitcode(status))

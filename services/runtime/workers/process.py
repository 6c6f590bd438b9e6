"""A worker's own program: it runs the jobs that come on stdin, and answers each on stdout."""

import os
import pickle
import signal
import sys
import traceback

OUT_OF_MEMORY = 3
"""The exit code at the limit on memory."""
_PR_SET_PDEATHSIG = 1


def _confine(megabytes: int) -> None:
    # On import, numpy would reserve memory for a thread on each core, and that counts against the limit.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    if sys.platform == "linux":
        import ctypes
        import resource

        # The kernel does the killing, here and at the limit on time, since a job may never let Python run again.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
        os.nice(5)


def _die_after(processor_seconds: float) -> None:
    """Processor time, unlike the clock's, refuses no honest job on a busy machine. Zero means never."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, processor_seconds)


def _run_next_job() -> bytes:
    seconds, function, arguments = pickle.load(sys.stdin.buffer)
    _die_after(seconds)
    try:
        return pickle.dumps((function(*arguments), None))
    except MemoryError:
        raise
    except Exception as error:
        error.add_note(traceback.format_exc())
        return pickle.dumps((None, error))
    finally:
        _die_after(0)


def main() -> None:
    _confine(int(sys.argv[1]))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        while True:
            answers.write(_run_next_job())
            answers.flush()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except (EOFError, BrokenPipeError):
        os._exit(0)


if __name__ == "__main__":
    main()

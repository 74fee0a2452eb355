"""The `sim` command, also as `python -m sim`."""

import signal
import sys

from . import _native, _nvrtc


def main() -> int:
    # The command has handlers of its own, which would call Python's too.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _nvrtc.load_if_of_use()
    return _native.main(["sim", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())

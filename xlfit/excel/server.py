"""The process that the add-in starts. It ends when Excel does."""

import os
import sys
import tempfile
from importlib import import_module

if __name__ == "__main__":
    # Excel hands down its current folder, where Windows would look for DLLs.
    os.chdir(sys.prefix)
    # xlwings' DLL hands down the environment in a code page, which can garble a user's name, and
    # pywin32 fails to load with a temporary folder that it cannot write to. This one it can.
    os.environ["TMP"] = tempfile.gettempdir()

    import_module("xlwings.com_server").serve(sys.argv[1])

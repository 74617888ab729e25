"""The process that the add-in starts. It ends when Excel does."""

import os
import sys
from importlib import import_module

if __name__ == "__main__":
    # Excel hands down its current folder, where Windows would look for DLLs.
    os.chdir(sys.prefix)

    import_module("xlwings.com_server").serve(sys.argv[1])

"""xlwings' own Windows code on any system: where pywin32 is absent, mocks stand in for it."""

import sys
from datetime import datetime
from functools import cache
from importlib import import_module
from unittest import mock

import xlwings

MISSING = -2147352572
"""What pywin32 makes of an omitted argument."""

_MODULES = (
    "pythoncom", "pywintypes", "win32api", "win32con", "win32event", "win32gui", "win32process",
    "win32timezone", "win32com", "win32com.client", "win32com.server", "win32com.server.util",
    "win32com.server.dispatcher", "win32com.server.policy",
)  # fmt: skip


def error(number):
    """What pywin32 makes of `CVErr(number)`."""
    return -2146828288 + number


@cache
def com_server():
    """xlwings' `com_server` module, whose `XLPython` is the object that VBA talks to."""
    if sys.platform == "win32":
        return import_module("xlwings.com_server")
    mocks = {name: mock.MagicMock(name=name) for name in _MODULES}
    mocks["pythoncom"].__file__ = "pythoncom.dll"
    mocks["pywintypes"].TimeType = datetime
    mocks["win32com"].server.util.unwrap.side_effect = ValueError
    sys.modules.update(mocks)
    loaders = dict.fromkeys(("oledll", "windll", "PyDLL"), mock.DEFAULT)
    with mock.patch.multiple("ctypes", create=True, **loaders):
        windows = import_module("xlwings._xlwindows")
    server = import_module("xlwings.com_server")
    for name in mocks:
        del sys.modules[name]
    xlwings.engines.add(xlwings.Engine(impl=windows.engine))
    xlwings.engines.active = xlwings.engines["excel"]
    xlwings.func, xlwings.arg = xlwings.udfs.xlfunc, xlwings.udfs.xlarg
    xlwings.ret = xlwings.udfs.xlret
    assert "xlfit.excel.udfs" not in sys.modules, "imported while xlwings' decorators did nothing"
    return server


def call_udf(name, *arguments, module="xlfit.excel.udfs"):
    return com_server().call_udf(module, name, arguments)

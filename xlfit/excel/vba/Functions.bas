' The worksheet functions, written from xlfit's registry.
'
' A cell can call any Function of a standard module, even a Private one. So these are the only
' Functions in a standard module, and all else is in classes, which no formula can reach.
Option Explicit
@WRAPPERS@

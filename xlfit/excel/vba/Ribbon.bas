' What the ribbon calls, and the objects that the other modules share.
Option Explicit
Option Private Module

Public Python As New Server
Public Calculator As New Formulas
Public Watcher As New WorkbookWatcher

Public Sub XlfitButton(control As IRibbonControl)
    Dim pressed As New Buttons
    pressed.Press control.Tag
End Sub

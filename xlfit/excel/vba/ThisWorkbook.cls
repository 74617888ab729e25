Option Explicit

Private Sub Workbook_Open()
    Watcher.Start
End Sub

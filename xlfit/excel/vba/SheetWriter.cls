' Applies the steps that steps.py makes of a plan. It writes only to a sheet that it has added.
Option Explicit

Private sheet As Worksheet
Private plot As Chart

' With no workbook given, the sheet goes in a new one.
Public Sub AddSheet(steps As Variant, ByVal book As Workbook)
    Dim updating As Boolean, alerts As Boolean, failure As String, i As Long
    If Not Calculator.HasSpills() Then
        Fail "This needs formulas that spill, as in Excel 2021 or Microsoft 365. In this " & _
             "Excel, type xlfit's functions into a range with Ctrl+Shift+Enter."
    End If
    If Not book Is Nothing Then
        If book.ProtectStructure Then Fail "Unprotect the workbook, so that a sheet can be added."
    End If
    updating = Application.ScreenUpdating
    alerts = Application.DisplayAlerts
    On Error GoTo Failed
    Application.ScreenUpdating = False
    Application.DisplayAlerts = False
    If book Is Nothing Then
        Set sheet = Workbooks.Add(xlWBATWorksheet).Worksheets(1)
    Else
        ' Sheets that are grouped would otherwise each gain a sheet.
        book.ActiveSheet.Select
        Set sheet = book.Worksheets.Add(After:=book.ActiveSheet, Count:=1)
    End If
    For i = LBound(steps, 1) To UBound(steps, 1)
        Apply steps, i
    Next
Restore:
    On Error Resume Next
    If failure <> "" And Not sheet Is Nothing Then sheet.Delete
    Application.DisplayAlerts = alerts
    Application.ScreenUpdating = updating
    On Error GoTo 0
    If failure <> "" Then Fail failure
    Exit Sub
Failed:
    failure = "The sheet could not be made. " & Err.Description
    Resume Restore
End Sub

' Row i of s holds the step's kind, and then that kind's arguments in order.
Private Sub Apply(s As Variant, ByVal i As Long)
    Select Case s(i, 0)
        Case "name": Rename s(i, 1)
        Case "gridlines": ActiveWindow.DisplayGridlines = s(i, 1)
        Case "width": sheet.Range(s(i, 1)).ColumnWidth = s(i, 2)
        Case "cell": SetCell sheet.Range(s(i, 1)), s(i, 2), s(i, 3), s(i, 4), s(i, 5)
        Case "font": SetFont sheet.Range(s(i, 1)).Font, s(i, 2), s(i, 3), s(i, 4)
        Case "value": sheet.Range(s(i, 1)).Value2 = s(i, 2)
        Case "formula": Enter sheet.Range(s(i, 1)), s(i, 2)
        Case "heights": sheet.UsedRange.EntireRow.AutoFit
        Case "chart": AddChart sheet.Range(s(i, 1)), s(i, 2), s(i, 3), s(i, 4)
        Case "series": AddSeries s(i, 1), Area(s(i, 2), s(i, 3)), Area(s(i, 4), s(i, 5))
        Case "points": DrawPoints plot.SeriesCollection(s(i, 1)), s(i, 2), s(i, 3)
        Case "line": DrawLine plot.SeriesCollection(s(i, 1)), s(i, 2), s(i, 3), s(i, 4)
        Case "axis": SetAxis plot.Axes(s(i, 1)), s(i, 2), s(i, 3), s(i, 4)
        Case "labels": SetLabels s(i, 1), s(i, 2)
        Case "unlist": plot.Legend.LegendEntries(s(i, 1)).Delete
        Case Else: Fail "The step " & s(i, 0) & " is unknown."
    End Select
End Sub

Private Sub Rename(ByVal wanted As String)
    Dim copy As Long
    On Error Resume Next
    For copy = 1 To sheet.Parent.Sheets.Count
        Err.Clear
        If copy = 1 Then sheet.Name = wanted Else sheet.Name = Left$(wanted, 26) & " " & copy
        If Err.Number = 0 Then Exit Sub
    Next
End Sub

Private Function Area(ByVal sheetName As String, ByVal address As String) As Range
    If sheetName = "" Then
        Set Area = sheet.Range(address)
    Else
        Set Area = sheet.Parent.Worksheets(sheetName).Range(address)
    End If
End Function

Private Sub SetCell(ByVal target As Range, ByVal numberFormat As String, ByVal fill As Long, _
                    ByVal alignment As Long, ByVal wrap As Boolean)
    target.NumberFormat = numberFormat
    If fill = xlNone Then target.Interior.Pattern = xlNone Else target.Interior.Color = fill
    target.HorizontalAlignment = alignment
    target.WrapText = wrap
End Sub

Private Sub SetFont(ByVal target As Object, ByVal bold As Boolean, ByVal size As Double, _
                    ByVal color As Long)
    target.Bold = bold
    target.Size = size
    target.Color = color
End Sub

' Bound late, so that the module compiles in an Excel that has no Formula2.
Private Sub Enter(ByVal target As Object, ByVal text As String)
    target.Formula2 = text
End Sub

Private Sub AddChart(ByVal corner As Range, ByVal drop As Double, ByVal wide As Double, _
                     ByVal high As Double)
    Set plot = sheet.ChartObjects.Add(corner.Left, corner.Top + drop, wide, high).Chart
    plot.ChartType = xlXYScatter
    ' Excel may fill a new chart from the cells around the selection.
    Do While plot.SeriesCollection.Count > 0
        plot.SeriesCollection(1).Delete
    Loop
End Sub

Private Sub AddSeries(ByVal title As String, ByVal xs As Range, ByVal ys As Range)
    Dim added As Series
    Set added = plot.SeriesCollection.NewSeries
    added.Values = ys
    added.XValues = xs
    added.Name = title
End Sub

Private Sub DrawPoints(ByVal drawn As Series, ByVal color As Long, ByVal size As Long)
    drawn.ChartType = xlXYScatter
    drawn.MarkerStyle = xlMarkerStyleCircle
    drawn.MarkerSize = size
    drawn.MarkerBackgroundColor = color
    drawn.MarkerForegroundColor = color
End Sub

Private Sub DrawLine(ByVal drawn As Series, ByVal color As Long, ByVal weight As Double, _
                     ByVal dashes As Long)
    drawn.ChartType = xlXYScatterLinesNoMarkers
    drawn.Format.Line.Visible = msoTrue
    drawn.Format.Line.ForeColor.RGB = color
    drawn.Format.Line.Weight = weight
    drawn.Format.Line.DashStyle = dashes
End Sub

Private Sub SetAxis(ByVal target As Axis, ByVal title As String, ByVal numberFormat As String, _
                    ByVal logarithmic As Boolean)
    target.HasTitle = True
    target.AxisTitle.Text = title
    target.HasMajorGridlines = False
    target.TickLabelPosition = xlTickLabelPositionLow
    If logarithmic Then target.ScaleType = xlScaleLogarithmic
    ' Unlike a cell, an axis may read a format in the user's language, and refuse an English one.
    On Error Resume Next
    If numberFormat <> "General" Then target.TickLabels.NumberFormat = numberFormat
End Sub

Private Sub SetLabels(ByVal title As String, ByVal withLegend As Boolean)
    plot.HasTitle = True
    plot.ChartTitle.Text = title
    plot.HasLegend = withLegend
    If withLegend Then plot.Legend.Position = xlLegendPositionBottom
End Sub

Private Sub Fail(ByVal reason As String)
    Err.Raise vbObjectError + 515, "xlfit", reason
End Sub

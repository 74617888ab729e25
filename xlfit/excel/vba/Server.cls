' The one Python process that serves all workbooks, reached through xlwings' DLL.
'
' The interpreter comes from the user's own settings file and from nowhere else. It is started
' by its full path, with no shell, and isolated from the current folder and the environment.
Option Explicit

#If Win64 Then
Private Const DLL_NAME As String = "@DLL64@"
Private Declare PtrSafe Function XLPyDLLActivateAuto Lib "@DLL64@" _
    (ByRef result As Variant, ByVal commandLine As String, ByVal mode As Long) As Long
#Else
Private Const DLL_NAME As String = "@DLL32@"
Private Declare PtrSafe Function XLPyDLLActivateAuto Lib "@DLL32@" _
    (ByRef result As Variant, ByVal commandLine As String, ByVal mode As Long) As Long
#End If
Private Declare PtrSafe Function LoadLibraryW Lib "kernel32" (ByVal fileName As LongPtr) As LongPtr

Private Const STAMP As String = "@STAMP@"
Private Const START_IF_NEEDED As Long = 1
Private Const SECONDS_BETWEEN_TRIES As Long = 10

Private launch As String
Private failure As String
Private failedAt As Double

' The arguments go in brackets, by value, so that COM does not carry them back as well.
Public Function Calculate(ByVal functionName As String, arguments As Variant) As Variant
    Calculate = Connection().CallUDF("xlfit.excel.udfs", (functionName), (arguments))
End Function

Public Function Ask(ByVal question As String, arguments As Variant) As Variant
    Ask = Connection().CallUDF("xlfit.excel.services", (question), (arguments))
End Function

Public Function SettingsFile() As String
    Dim variables As Object
    ' Unlike Environ, this keeps the letters that the system's code page lacks.
    Set variables = CreateObject("WScript.Shell").Environment("Process")
    SettingsFile = variables.Item("USERPROFILE") & "\.xlfit\xlfit.conf"
End Function

Private Function Connection() As Object
    ' Without the pause, each of a thousand cells would wait for a start that fails.
    If failure = "" Or Abs(Timer - failedAt) >= SECONDS_BETWEEN_TRIES Then
        Set Connection = Connect()
    End If
    If failure <> "" Then Fail failure
End Function

Private Function Connect() As Object
    Dim commandLine As String, result As Variant
    On Error GoTo Failed
    commandLine = launch
    If commandLine = "" Then commandLine = Prepare()
    ' The DLL keeps one process for each command line, and starts it again if it has died.
    If XLPyDLLActivateAuto(result, commandLine, START_IF_NEEDED) <> 0 Then Fail CStr(result)
    If launch = "" Then
        If result.CallUDF("xlfit.excel.services", "stamp", Array("")) <> STAMP Then
            Fail "The add-in and the Python package are of different versions."
        End If
    End If
    launch = commandLine
    failure = ""
    Set Connect = result
    Exit Function
Failed:
    failure = "xlfit cannot start. Close Excel and run install.cmd again. " & Err.Description
    failedAt = Timer
End Function

' Loads the DLL, and gives the command line that starts Python.
Private Function Prepare() As String
    Dim files As Object, interpreter As String, folder As String
    Set files = CreateObject("Scripting.FileSystemObject")
    interpreter = ReadInterpreter(files)
    If Not files.FileExists(interpreter) Then Fail "There is no Python at " & interpreter & "."
    ' Loaded by its full path first, the DLL is never looked for in the current folder.
    folder = files.GetParentFolderName(interpreter)
    If Not Loads(folder) Then
        If Not Loads(files.GetParentFolderName(folder)) Then Fail DLL_NAME & " cannot be loaded."
    End If
    Prepare = """" & interpreter & """ @SERVER_ARGUMENTS@"
End Function

Private Function ReadInterpreter(ByVal files As Object) As String
    Dim settings As String, stream As Object, parts As Variant
    settings = SettingsFile()
    If Not IsFullPath(settings) Then Fail "Windows names no profile folder."
    If Not files.FileExists(settings) Then Fail settings & " is missing."
    Set stream = files.OpenTextFile(settings)
    parts = Split(stream.ReadLine, """")
    stream.Close
    If UBound(parts) >= 3 Then ReadInterpreter = parts(3)
    If Not IsFullPath(ReadInterpreter) Then Fail settings & " does not give Python's full path."
End Function

Private Function IsFullPath(ByVal path As String) As Boolean
    IsFullPath = path Like "[A-Za-z]:\*" Or path Like "\\*"
End Function

Private Function Loads(ByVal folder As String) As Boolean
    Dim path As String
    path = folder & "\" & DLL_NAME
    If IsFullPath(path) Then Loads = LoadLibraryW(StrPtr(path)) <> 0
End Function

Private Sub Fail(ByVal reason As String)
    Err.Raise vbObjectError + 513, "xlfit", reason
End Sub

"""Reading a table from a text file or a workbook, as people save them."""

from xlfit.workbook.datafile.reading import read_variables as read_variables
from xlfit.workbook.datafile.spelling import Spelling as Spelling

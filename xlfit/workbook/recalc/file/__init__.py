"""A workbook's file: reading its parts and cells, and patching them."""

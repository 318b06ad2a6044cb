"""Reading and writing: paths and file formats are known here and in `exports`."""

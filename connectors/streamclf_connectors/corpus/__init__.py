"""Files as input: tables, JSON, mail and folders, compressed or not.

`discovery` lists the files under a path, `formats` turns each file into records with help from
`schema`, `order` arranges the records, and `source` hands them to the pipeline in batches.
"""

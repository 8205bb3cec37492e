"""What users store, as frozen schemas of plain data.

A released schema never changes. A new version adds one, with an `upgrade` from the version before.
"""

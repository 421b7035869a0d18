"""Plain Python: from the notes of reports to the facts that stand."""

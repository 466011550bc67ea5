"""Tools for tuning a harness: comparing runs, and measuring the evaluator against people's marks."""

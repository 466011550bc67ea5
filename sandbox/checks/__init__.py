"""The farm's runner for the evaluator's checks: lanes in parallel, and the rules that make a check count."""

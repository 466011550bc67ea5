"""Judging: a contract, a clean stage, an evaluator that writes checks, and a verdict that code computes."""

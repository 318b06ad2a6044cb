"""Accuracy and speed tables. Run: python -m benchmarks DATA [NAME...]"""

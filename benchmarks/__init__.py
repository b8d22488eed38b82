"""Measurements that the docs report. Run each from the repository root: python -m benchmarks.NAME"""

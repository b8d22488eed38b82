"""Every interface and every baseline, timed in one run: python -m benchmarks.speed"""

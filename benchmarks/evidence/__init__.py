"""What each method adds, on the real data: python -m benchmarks.evidence"""

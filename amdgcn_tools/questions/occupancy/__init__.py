"""What does a kernel use, and how many of its waves fit on a SIMD?"""

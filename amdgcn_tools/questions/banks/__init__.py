"""Which LDS addresses does each lane use, and how often do they meet in one bank?"""

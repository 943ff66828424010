"""How many registers are live, and what fills them at the peak?"""

"""Which thread holds which element, and where does a tile lie in LDS?"""

"""Which swizzle or padding removes a buffer's bank conflicts?"""

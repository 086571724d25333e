"""Which graph does each user hold?"""

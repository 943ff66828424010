"""How long does a whole launch take?"""

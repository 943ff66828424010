"""Which memory and matrix instructions does the code have, and in which loops?"""

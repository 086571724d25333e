"""Does a graph fit the data?"""

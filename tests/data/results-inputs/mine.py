def blend(a, b):
    return a + 2 * b

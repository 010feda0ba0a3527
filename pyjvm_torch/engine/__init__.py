"""Does what the AAR's native code does on a phone: converts values, checks them and runs the model.

Apart from our ``ptl`` package this needs only torch, back to 1.9 on Python 3.9, because release
runtimes run it too.
"""

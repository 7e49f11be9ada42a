"""The library functions, such as malloc and expf, that armsim supplies to a kernel in Python.

Most modules here have a table named SERVICES, which maps a symbol to a `Service` (see guest.py). A row's
signature, such as "p:pi", gives the types of the result and the arguments in the letters of
argument_reader.py. services.py joins the tables and performs the calls.
"""

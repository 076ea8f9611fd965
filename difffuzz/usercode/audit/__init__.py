"""Auditing a program: its calls are recorded as it runs, and judged afterwards in another process.

What runs in the program's process imports no array library before the program does.
"""

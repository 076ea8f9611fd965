"""`difffuzz audit`: judging the calls that a real program makes to the array libraries.

    record/   runs in the program's process. It hooks the libraries, and saves a sample of calls
    analyse/  runs afterwards, in another. It matches each call to an op, for the engine to judge

The two share only a temporary folder, whose files `records` describes. So a program that crashes
can still be judged. `script` drives both for the command, and `api` for a `with` block.
"""

"""From a case to a script, to a worker process, to an outcome."""

"""The jobs, in one module for each field. Each module has a list called JOBS."""

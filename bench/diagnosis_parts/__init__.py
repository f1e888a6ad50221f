"""The jobs, the runner and the scorer of the diagnosis benchmark."""
